// The numbers of the fields that Hone reads or writes, from onnx.proto. No version of the format
// changes one.
#pragma once

namespace hone::onnx_file {

namespace model_proto {
constexpr int kIrVersion = 1, kGraph = 7, kOpsets = 8, kFunctions = 25;
}
namespace opset_proto {
constexpr int kDomain = 1, kVersion = 2;
}
namespace graph_proto {
constexpr int kNodes = 1, kName = 2, kInitializers = 5, kInputs = 11, kOutputs = 12,
              kValueInfo = 13, kSparseInitializers = 15;
}
namespace function_proto {
constexpr int kName = 1, kInputs = 4, kOutputs = 5, kNodes = 7, kOpsets = 9, kDomain = 10,
              kDefaults = 11, kOverload = 13;
}
namespace node_proto {
constexpr int kInputs = 1, kOutputs = 2, kName = 3, kOp = 4, kAttributes = 5, kDomain = 7,
              kOverload = 8;
}
namespace attribute_proto {
constexpr int kName = 1, kFloat = 2, kInteger = 3, kText = 4, kTensor = 5, kGraph = 6, kFloats = 7,
              kIntegers = 8, kTexts = 9, kType = 20, kReference = 21, kSparseTensor = 22;
// These are values of kType.
constexpr int kOneFloat = 1, kOneInteger = 2, kOneText = 3, kOneTensor = 4, kManyFloats = 6,
              kManyIntegers = 7, kManyTexts = 8;
}  // namespace attribute_proto
namespace tensor_proto {
constexpr int kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kInt64Data = 7, kName = 8,
              kRawData = 9, kDoubleData = 10, kUint64Data = 11, kExternalData = 13,
              kDataLocation = 14;
constexpr int kExternal = 1;  // This is a value of kDataLocation.
}  // namespace tensor_proto
namespace sparse_proto {
constexpr int kValues = 1, kDims = 3;
}
namespace entry_proto {
constexpr int kKey = 1, kValue = 2;
}
// These lead from a ValueInfoProto down to its sizes.
namespace value_proto {
constexpr int kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2, kSizes = 1,
              kNumber = 1, kSymbol = 2;
}

}  // namespace hone::onnx_file
