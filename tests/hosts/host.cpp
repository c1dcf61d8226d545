// host MODEL: uses ONNX Runtime's C++ API as README.md describes.

#include <onnxruntime_cxx_api.h>

#include <array>
#include <iostream>
#include <numeric>
#include <vector>

namespace
{

using Shape = std::array<int64_t, 2>;

void run(Ort::Session &session, const Shape &shape)
{
    const char *input_name = "x";
    const char *output_name = "y";
    std::vector<float> ones(static_cast<size_t>(shape[0] * shape[1]), 1);
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto input =
        Ort::Value::CreateTensor(memory, ones.data(), ones.size(), shape.data(), shape.size());
    try {
        const auto outputs = session.Run({}, &input_name, &input, 1, &output_name, 1);
        const auto *values = outputs[0].GetTensorData<float>();
        std::cout << "sum " << std::accumulate(values, values + ones.size(), 0.0F) << '\n';
    } catch (const Ort::Exception &error) {
        std::cout << "refused with code " << error.GetOrtErrorCode() << '\n';
    }
}

} // namespace

int main(int argc, char **argv)
try {
    if (argc != 2)
        return 2;
    const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "host");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(3).SetInterOpNumThreads(1);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    // The settings must survive a copy.
    Ort::Session session(environment, argv[1], options.Clone());
    for (const Shape &shape : {Shape{2, 64}, {2, 64}, {1, 63}, {7, 64}, {2, 64}})
        run(session, shape);
    std::cerr << "host is done\n";
    return 7;
} catch (const std::exception &error) {
    std::cerr << "host: " << error.what() << '\n';
    return 1;
}
