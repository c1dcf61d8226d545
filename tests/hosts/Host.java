import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import java.util.Arrays;
import java.util.Map;

/** Host MODEL: uses ONNX Runtime's Maven package as README.md describes. */
public final class Host {
    private static final int[][] SHAPES = {{2, 64}, {2, 64}, {1, 63}, {7, 64}, {2, 64}};

    private static void run(OrtEnvironment environment, OrtSession session, int[] shape) {
        float[][] ones = new float[shape[0]][shape[1]];
        for (float[] row : ones) {
            Arrays.fill(row, 1);
        }
        try (OnnxTensor x = OnnxTensor.createTensor(environment, ones);
                OrtSession.Result result = session.run(Map.of("x", x))) {
            float sum = 0;
            for (float[] row : (float[][]) result.get(0).getValue()) {
                for (float value : row) {
                    sum += value;
                }
            }
            System.out.println("sum " + Math.round(sum));
        } catch (OrtException error) {
            System.out.println("refused with " + error.getCode());
        }
    }

    public static void main(String[] arguments) throws OrtException {
        OrtEnvironment environment =
                OrtEnvironment.getEnvironment(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL, "host");
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            options.setIntraOpNumThreads(3);
            options.setInterOpNumThreads(1);
            options.addConfigEntry("session.intra_op.allow_spinning", "0");
            try (OrtSession session = environment.createSession(arguments[0], options)) {
                for (int[] shape : SHAPES) {
                    run(environment, session, shape);
                }
            }
        }
        System.err.println("host is done");
        System.exit(7);
    }
}
