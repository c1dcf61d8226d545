// host.cjs MODEL: uses onnxruntime-node as README.md describes. NODE_PATH says where it is.

const ort = require("onnxruntime-node");

const SHAPES = [[2, 64], [2, 64], [1, 63], [7, 64], [2, 64]];

async function main(model) {
  ort.env.logLevel = "fatal";
  const session = await ort.InferenceSession.create(model, {
    intraOpNumThreads: 3,
    interOpNumThreads: 1,
    logSeverityLevel: 4,
  });
  for (const shape of SHAPES) {
    const x = new ort.Tensor(new Float32Array(shape[0] * shape[1]).fill(1), shape);
    try {
      const { y } = await session.run({ x });
      console.log(`sum ${y.data.reduce((sum, value) => sum + value)}`);
    } catch (error) {
      console.log(`refused with ${JSON.stringify(error.message)}`);
    }
  }
  await session.release();
  console.error("host is done");
  process.exitCode = 7;
}

main(process.argv[2]);
