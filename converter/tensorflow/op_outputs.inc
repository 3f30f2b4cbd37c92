// Written by scripts/record_op_outputs.py from TensorFlow 2.19.1.
{"DT_BOOL",
 "All Any ApproximateEqual Equal Greater GreaterEqual InTopK InTopKV2 IsFinite IsInf IsNan "
 "IsResourceHandleRefCounting IsTensorFloat32Enabled IsVariableInitialized Less LessEqual "
 "LogicalAnd LogicalNot LogicalOr LoopCond NotEqual OptionalHasValue QueueIsClosed "
 "QueueIsClosedV2 RegexFullMatch ResourceInitializedOp RiscBinaryComparison RiscIsFinite "
 "RiscLogicalAnd RiscLogicalNot RiscLogicalOr StaticRegexFullMatch TensorMapHasKey ToBool "
 "VarIsInitializedOp"},
{"DT_COMPLEX64",
 "BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D"},
{"DT_DOUBLE",
 "DebugNumericSummary Timestamp"},
{"DT_FLOAT",
 "A AdjustContrast AudioSpectrogram B CropAndResize CropAndResizeGradBoxes EditDistance "
 "ExtractGlimpse ExtractGlimpseV2 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient "
 "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FloatOutput "
 "KmeansPlusPlusInitialization KthOrderStatistic LoadAndRemapMatrix MakeUnique Mfcc ResizeArea "
 "ResizeBicubic ResizeBilinear RiscRandomUniform ScaleAndTranslate Simple SparseMatMul "
 "TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3 TensorArraySplit "
 "TensorArraySplitV2 TensorArraySplitV3 TensorArrayUnpack TensorArrayWrite TensorArrayWriteV2 "
 "TensorArrayWriteV3 TwoFloatInputsFloatOutput"},
{"DT_INT32",
 "BarrierIncompleteSize BarrierReadySize Bucketize ComputeDedupDataSize ComputeDedupDataSizeV2 "
 "ComputeDedupDataTupleMask ComputeDedupDataTupleMaskV2 DeviceIndex GetTpuTaskId GraphDefVersion"
 " IntInputIntOutput IntOutput MapIncompleteSize MapSize NonMaxSuppression NonMaxSuppressionV2 "
 "NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps OpWithDefaultAttr OrderedMapIncompleteSize "
 "OrderedMapSize QueueSize QueueSizeV2 Rank RefInputFloatInputIntOutput RefOutput "
 "RequiresOlderGraphVersion SetSize SparseMatrixNNZ SparseMatrixOrderingAMD StageSize "
 "StatelessRandomGetAlg StringLength TensorArraySize TensorArraySizeV2 TensorArraySizeV3 "
 "TensorListLength TensorMapSize TwoFloatInputsIntOutput UnicodeScript"},
{"DT_INT32*N",
 "NIntsOut NIntsOutDefault"},
{"DT_INT32*n_a",
 "SimpleStruct"},
{"DT_INT64",
 "AddManySparseToTensorsMap AddSparseToTensorsMap ComputeBatchSize DebugNanCount GetDeadline "
 "GlobalIterId Int64Output IntAttr KMC2ChainInitialization LookupTableSize LookupTableSizeV2 "
 "MultiDeviceIteratorInit ReaderNumRecordsProduced ReaderNumRecordsProducedV2 "
 "ReaderNumWorkUnitsCompleted ReaderNumWorkUnitsCompletedV2 RngReadAndSkip SdcaFprint "
 "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong Where"},
{"DT_RESOURCE",
 "AnonymousHashTable AnonymousIterator AnonymousIteratorV3 AnonymousMultiDeviceIteratorV3 "
 "AnonymousMutableDenseHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors "
 "DummyIterationCounter DummyMemoryCache DummySeedGenerator ExperimentalStatsAggregatorHandle "
 "ExperimentalThreadPoolHandle FIFOQueueV2 FixedLengthRecordReaderV2 GetSessionHandleV2 "
 "HashTableV2 IdentityReaderV2 Iterator IteratorFromStringHandle IteratorFromStringHandleV2 "
 "IteratorV2 MakeWeakResourceHandle MultiDeviceIterator MultiDeviceIteratorFromStringHandle "
 "MutableDenseHashTableV2 MutableHashTableOfTensorsV2 MutableHashTableV2 MutexV2 OneShotIterator"
 " PaddingFIFOQueueV2 PriorityQueueV2 RandomShuffleQueueV2 RpcServer StackV2 "
 "StatsAggregatorHandle StatsAggregatorHandleV2 StubResourceHandleOp SummaryWriter "
 "TFRecordReaderV2 TextLineReaderV2 ThreadPoolHandle VarHandleOp WholeFileReaderV2"},
{"DT_STRING",
 "AsString AudioSummary AudioSummaryV2 Barrier DecodeBase64 DecodeCompressed DecodeJSONExample "
 "DevicePlacementOp DtypeWithDefaultOp EncodeBase64 EncodeJpeg EncodeJpegVariableQuality "
 "EncodePng EncodeProto EncodeWav ExperimentalIteratorGetDevice "
 "ExperimentalStatsAggregatorSummary FIFOQueue Fact FakeQueue FixedLengthRecordReader GetOptions"
 " GetSessionHandle HashTable HistogramSummary IdentityReader ImageSummary IteratorGetDevice "
 "IteratorGetModelProto IteratorToStringHandle KernelLabel KernelLabelRequired LMDBReader "
 "MatchingFiles MergeSummary MultiDeviceIteratorToStringHandle MutableDenseHashTable "
 "MutableHashTable MutableHashTableOfTensors PaddingFIFOQueue PriorityQueue RandomShuffleQueue "
 "ReadFile ReaderSerializeState ReaderSerializeStateV2 RecordInput ReduceJoin RegexReplace "
 "ScalarSummary SerializeTensor ShardedFilename ShardedFilespec Stack StaticRegexReplace "
 "StatsAggregatorSummary StringFormat StringJoin StringLower StringStrip StringUpper Substr "
 "TFRecordReader TensorArray TensorArrayGrad TensorArrayGradV2 TensorArrayV2 TensorSummary "
 "TensorSummaryV2 TextLineReader TpuHandleToProtoKey UnicodeEncode UnicodeTranscode "
 "UnsortedSegmentJoin WholeFileReader WorkerHeartbeat"},
{"DT_UINT8",
 "DecodeAndCropJpeg DecodeBmp DecodeGif DecodeJpeg Fingerprint PopulationCount"},
{"DT_VARIANT",
 "CompositeTensorVariantFromComponents CompressElement DenseToCSRSparseMatrix EmptyTensorList "
 "EmptyTensorMap IteratorGetNextAsOptional MergeDedupData MutexLock OptionalFromValue "
 "OptionalNone Prelinearize PrelinearizeTuple RaggedTensorToVariant SerializeIterator "
 "SparseMatrixAdd SparseMatrixMul SparseMatrixSoftmax SparseMatrixSoftmaxGrad "
 "SparseMatrixSparseCholesky SparseMatrixSparseMatMul SparseMatrixTranspose SparseMatrixZeros "
 "SparseTensorToCSRSparseMatrix TensorListConcatLists TensorListFromTensor TensorListPushBack "
 "TensorListPushBackBatch TensorListReserve TensorListResize TensorListScatter "
 "TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem TensorListSplit "
 "TensorMapErase TensorMapInsert WindowOp"},
{"DstT",
 "Cast RiscBitcast RiscCast RiscCondition"},
{"OUT_TYPE",
 "DecodeCSV"},
{"S",
 "CudnnRNNParamsSize"},
{"T",
 "Abs AccumulateNV2 Acos Acosh Add AddN AddV2 AllToAll Asin Asinh Assign AssignAdd AssignSub "
 "Atan Atan2 Atanh AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BandedTriangularSolve "
 "BatchCholesky BatchCholeskyGrad BatchMatMul BatchMatMulV2 BatchMatrixBandPart "
 "BatchMatrixDeterminant BatchMatrixDiag BatchMatrixDiagPart BatchMatrixInverse "
 "BatchMatrixSetDiag BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve "
 "BatchNormWithGlobalNormalization BatchSelfAdjointEig BatchToSpace BatchToSpaceND BesselI0 "
 "BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 "
 "BesselY1 Betainc BiasAdd BiasAddGrad BiasAddV1 Binary Bincount BitwiseAnd BitwiseOr BitwiseXor"
 " BroadcastTo Ceil CheckNumerics CheckNumericsV2 CheckPinned Cholesky CholeskyGrad ClipByValue "
 "Concat ConcatV2 ConjugateTranspose Conv Conv2D Conv2DBackpropFilter Conv2DBackpropFilterV2 "
 "Conv2DBackpropInput Conv2DBackpropInputV2 Conv3D Conv3DBackpropFilter Conv3DBackpropFilterV2 "
 "Conv3DBackpropInput Conv3DBackpropInputV2 Copy CopyHost CopyOp CopyToMesh CopyToMeshGrad Cos "
 "Cosh CountUpTo CropAndResizeGradImage Cross CrossReplicaSum CudnnRNNCanonicalToParams "
 "CudnnRNNCanonicalToParamsV2 Cumprod Cumsum CumulativeLogsumexp DTensorAllGather "
 "DTensorAllReduce DTensorAllScatter DTensorAllToAll DTensorReduceScatter Dawsn "
 "DebugGradientIdentity DebugGradientRefIdentity DebugIdentity DebugIdentityV2 DebugIdentityV3 "
 "DeepCopy DenseBincount DepthToSpace DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter "
 "DepthwiseConv2dNativeBackpropInput DestroyTemporaryVariable Diag DiagPart Digamma Dilation2D "
 "Dilation2DBackpropFilter Dilation2DBackpropInput Div DivNoNan DynamicStitch Einsum Elu EluGrad"
 " EnsureShape Enter Erf Erfc Erfinv EuclideanNorm Exit Exp ExpandDims Expint Expm1 "
 "ExtractImagePatches ExtractVolumePatches Fill Floor FloorDiv FloorMod For "
 "FractionalAvgPoolGrad FractionalMaxPoolGrad FresnelCos FresnelSin FusedPadConv2D "
 "FusedResizeAndPadConv2D GuaranteeConst Identity IdentityN Igamma IgammaGradA Igammac "
 "InplaceAdd InplaceSub InplaceUpdate Inv InvGrad Invert L2Loss LeftShift Lgamma LinSpace "
 "ListOutput Log Log1p LogSoftmax MatMul MatrixBandPart MatrixDeterminant MatrixDiag "
 "MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixExponential "
 "MatrixInverse MatrixLogarithm MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MatrixSolve "
 "MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve Max MaxPool3D MaxPool3DGradGrad "
 "MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradGradWithArgmax MaxPoolGradWithArgmax Maximum Mean"
 " Min Minimum MirrorPad MirrorPadGrad Mod Mul MulNoNan Ndtri Neg NextIteration NthElement "
 "OneHot OnesLike OutT OutTypeList Pack Pad PadV2 ParallelConcat ParallelDynamicStitch Polygamma"
 " Polymorphic PolymorphicOut Pow PreventGradient Print Prod QuantizeAndDequantize "
 "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RaggedBincount "
 "RaggedTensorToTensor RandomCrop RandomGamma RandomGammaGrad RandomShuffle RealDiv Reciprocal "
 "ReciprocalGrad RefEnter RefExit RefIdentity RefNextIteration RefOut RefSelect Relayout "
 "RelayoutLike Relu Relu6 Relu6Grad ReluGrad Reshape ResizeBicubicGrad ResizeBilinearGrad "
 "ResizeNearestNeighbor ResizeNearestNeighborGrad ResourceCountUpTo Restrict Reverse "
 "ReverseSequence ReverseV2 RightShift Rint RiscAbs RiscAdd RiscBinaryArithmetic RiscBroadcast "
 "RiscCeil RiscCholesky RiscConcat RiscConv RiscCos RiscDiv RiscDot RiscExp RiscFloor RiscLog "
 "RiscMax RiscMin RiscMul RiscNeg RiscPad RiscPool RiscPow RiscReduce RiscRem RiscReshape "
 "RiscReverse RiscScatter RiscSign RiscSlice RiscSort RiscSqueeze RiscSub RiscTranspose "
 "RiscTriangularSolve RiscUnary RiscWhile Roll Round Rsqrt RsqrtGrad ScaleAndTranslateGrad "
 "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterNd ScatterNdAdd ScatterNdMax "
 "ScatterNdMin ScatterNdNonAliasingAdd ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate "
 "SegmentMax SegmentMaxV2 SegmentMean SegmentMin SegmentMinV2 SegmentProd SegmentProdV2 "
 "SegmentSum SegmentSumV2 Select SelectV2 SelfAdjointEig Selu SeluGrad Sigmoid SigmoidGrad Sign "
 "Sin Sinh SleepIdentityOp Slice Snapshot Softmax Softplus SoftplusGrad Softsign SoftsignGrad "
 "SpaceToBatch SpaceToBatchND SpaceToDepth SparseBincount SparseDenseCwiseAdd "
 "SparseDenseCwiseDiv SparseDenseCwiseMul SparseMatrixMatMul SparseReduceMax SparseReduceSum "
 "SparseSegmentMean SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments SparseSegmentSqrtN "
 "SparseSegmentSqrtNGrad SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumGrad"
 " SparseSegmentSumWithNumSegments SparseSliceGrad SparseSoftmax SparseTensorDenseAdd "
 "SparseTensorDenseMatMul SparseToDense Spence Sqrt SqrtGrad Square SquaredDifference Squeeze "
 "StackPush StackPushV2 StatelessShuffle StatelessWhile StopGradient StridedSlice "
 "StridedSliceAssign StridedSliceGrad Sub Sum Tan Tanh TanhGrad TensorScatterAdd "
 "TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate "
 "TensorStridedSliceUpdate TestAttr Tile TileGrad Transpose TridiagonalMatMul TridiagonalSolve "
 "TruncateDiv TruncateMod Unary Unbatch UnbatchGrad UniformQuantizedAdd "
 "UniformQuantizedClipByValue UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd "
 "UnsortedSegmentSum While Xdivy Xlog1py Xlogy ZerosLike Zeta"},
{"T*N",
 "NPolymorphicOut NPolymorphicRestrictOut"},
{"T*num",
 "Unpack"},
{"T*num_partitions",
 "DynamicPartition"},
{"T*num_split",
 "Split SplitV"},
{"T=DT_BOOL*N",
 "NPolymorphicOutDefault"},
{"T=DT_COMPLEX64",
 "Conj"},
{"T=DT_FLOAT",
 "AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes DrawBoundingBoxesV2 HSVToRGB LRN"
 " LRNGrad LeakyRelu LeakyReluGrad MaxPool MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolV2 "
 "NextAfter RGBToHSV"},
{"T=DT_INT32",
 "BroadcastArgs DataFormatDimMap DataFormatVecPermute InvertPermutation"},
{"T=DT_STRING",
 "PolymorphicDefaultOut"},
{"Tcomplex=DT_COMPLEX64",
 "FFT FFT2D FFT3D FFTND IFFT IFFT2D IFFT3D IFFTND RFFT RFFT2D RFFT3D RFFTND RiscFft"},
{"Tcomponents",
 "CompositeTensorVariantToComponents"},
{"Tidx=DT_INT32",
 "Range UnravelIndex"},
{"Tout",
 "BatchFunction BatchMatMulV3 Case EagerPyFunc If LookupTableFind LookupTableFindV2 "
 "PartitionedCall PyFunc PyFuncStateless RandomUniformInt RemoteCall RpcGetValue "
 "StatefulPartitionedCall StatelessCase StatelessIf StochasticCastToInt SymbolicGradient "
 "TfLiteSubgraphExecute UniformDequantize UniformQuantize UniformQuantizedConvolution "
 "UniformQuantizedConvolutionHybrid UniformQuantizedDot UniformQuantizedDotHybrid "
 "UniformRequantize"},
{"Tout=DT_COMPLEX64",
 "Complex"},
{"Tout=DT_FLOAT",
 "Angle ComplexAbs Imag Real RiscImag RiscReal"},
{"Toutput",
 "QuantizedMatMulWithBiasAndDequantize"},
{"Toutputs",
 "MlirPassthroughOp"},
{"Tparams",
 "Gather GatherNd GatherV2 RiscGather"},
{"Treal=DT_FLOAT",
 "IRFFT IRFFT2D IRFFT3D IRFFTND"},
{"Tvalues",
 "RaggedTensorToVariantGradient"},
{"a:DT_FLOAT b:DT_FLOAT",
 "RefOutputFloatOutput TwoFloatOutputs"},
{"a:DT_FLOAT b:DT_FLOAT c:DT_FLOAT d:DT_FLOAT e:DT_FLOAT",
 "FiveFloatOutputs"},
{"a:DT_FLOAT b:DT_STRING",
 "FloatOutputStringOutput"},
{"a:DT_INT32 b:DT_FLOAT",
 "IntOutputFloatOutput"},
{"a:DT_INT32 b:DT_INT32",
 "TwoIntOutputs"},
{"a:DT_INT32*n_a b:DT_FLOAT",
 "MixedStruct"},
{"a:DT_INT32*n_a b:DT_INT64*n_b c:t_c",
 "ComplexStruct"},
{"a_val_grad:T b_val_grad:T",
 "SparseAddGrad"},
{"activations:out_type=DT_QUINT8 min_activations:DT_FLOAT max_activations:DT_FLOAT",
 "QuantizedRelu QuantizedRelu6 QuantizedReluX"},
{"audio:DT_FLOAT sample_rate:DT_INT32",
 "DecodeWav"},
{"backprops_wrt_input:DT_FLOAT backprop_wrt_min:DT_FLOAT backprop_wrt_max:DT_FLOAT",
 "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient"},
{"batched_tensors:T batch_index:DT_INT64 id:DT_INT64",
 "Batch"},
{"begin:T size:T bboxes:DT_FLOAT",
 "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox"},
{"client:DT_RESOURCE method_specs:DT_STRING",
 "RpcClient"},
{"component_types",
 "QueueDequeue QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2 "
 "QueueDequeueV2"},
{"context_sparse_indices:DT_INT64*Ncontext_sparse context_sparse_values:context_sparse_types context_sparse_shapes:DT_INT64*Ncontext_sparse context_dense_values:Tcontext_dense context_ragged_values:context_ragged_value_types context_ragged_row_splits:context_ragged_split_types feature_list_sparse_indices:DT_INT64*Nfeature_list_sparse feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:DT_INT64*Nfeature_list_sparse feature_list_dense_values:feature_list_dense_types feature_list_dense_lengths:DT_INT64*Nfeature_list_dense feature_list_ragged_values:feature_list_ragged_value_types feature_list_ragged_outer_splits:feature_list_ragged_split_types feature_list_ragged_inner_splits:feature_list_ragged_split_types",
 "ParseSequenceExampleV2"},
{"context_sparse_indices:DT_INT64*Ncontext_sparse context_sparse_values:context_sparse_types context_sparse_shapes:DT_INT64*Ncontext_sparse context_dense_values:Tcontext_dense feature_list_sparse_indices:DT_INT64*Nfeature_list_sparse feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:DT_INT64*Nfeature_list_sparse feature_list_dense_values:feature_list_dense_types",
 "ParseSingleSequenceExample"},
{"context_sparse_indices:DT_INT64*Ncontext_sparse context_sparse_values:context_sparse_types context_sparse_shapes:DT_INT64*Ncontext_sparse context_dense_values:Tcontext_dense feature_list_sparse_indices:DT_INT64*Nfeature_list_sparse feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:DT_INT64*Nfeature_list_sparse feature_list_dense_values:feature_list_dense_types feature_list_dense_lengths:DT_INT64*Nfeature_list_dense",
 "ParseSequenceExample"},
{"cs_prev_grad:T dicfo:T wci_grad:T wcf_grad:T wco_grad:T",
 "LSTMBlockCellGrad"},
{"d:DT_FLOAT e:DT_INT32",
 "Foo1 Foo2 Foo3"},
{"d_values:T d_default_value:T",
 "RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad"},
{"d_x:T d_h_prev:T d_c_bar:T d_r_bar_u_bar:T",
 "GRUBlockCellGrad"},
{"decoded_indices:DT_INT64 decoded_values:DT_INT64 decoded_shape:DT_INT64 log_probability:T=DT_FLOAT",
 "CTCGreedyDecoder"},
{"decoded_indices:DT_INT64*top_paths decoded_values:DT_INT64*top_paths decoded_shape:DT_INT64*top_paths log_probability:T=DT_FLOAT",
 "CTCBeamSearchDecoder"},
{"dt",
 "Restore RestoreSlice"},
{"dtype",
 "Const Empty FakeParam GetSessionTensor HostConst ImageProjectiveTransformV2 "
 "ImageProjectiveTransformV3 ImmutableConst InfeedDequeue OutfeedDequeue OutfeedDequeueV2 "
 "ParameterizedTruncatedNormal Placeholder PlaceholderV2 PlaceholderWithDefault "
 "RandomIndexShuffle RandomPoisson RandomStandardNormal RandomUniform ReadVariableOp "
 "ResourceGather ResourceGatherNd StatelessParameterizedTruncatedNormal StatelessRandomGammaV2 "
 "StatelessRandomGammaV3 StatelessRandomPoisson StatelessRandomUniformInt "
 "StatelessRandomUniformIntV2 TemporaryVariable TensorArrayGather TensorArrayGatherV2 "
 "TensorArrayGatherV3 TensorArrayPack TensorArrayRead TensorArrayReadV2 TensorArrayReadV3 "
 "TruncatedNormal Variable VariableV2"},
{"dtype=DT_FLOAT",
 "Dequantize SobolSample StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal"
 " StatefulUniform StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform "
 "StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2"},
{"dtype=DT_INT32",
 "HistogramFixedWidth"},
{"dtype=DT_INT64",
 "NonDeterministicInts RandomPoissonV2 StatefulRandomBinomial StatefulUniformInt "
 "StatelessRandomBinomial"},
{"dtype=DT_UINT64",
 "StatefulUniformFullInt StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2"},
{"dtype=DT_UINT8",
 "DecodeImage DecodePng"},
{"dtypes",
 "DTensorRestoreV2 InfeedDequeueTuple MapPeek MapUnstage OrderedMapPeek OrderedMapUnstage "
 "OutfeedDequeueTuple OutfeedDequeueTupleV2 RestoreV2 StagePeek Unstage"},
{"dx:T dm:T dv:T db:T dg:T",
 "BatchNormWithGlobalNormalizationGrad"},
{"e:T v:T",
 "BatchSelfAdjointEigV2 SelfAdjointEigV2"},
{"e:Tout v:Tout",
 "Eig"},
{"elem_type",
 "StackPop StackPopV2"},
{"element_dtype",
 "TensorListGather TensorListGetItem TensorListStack"},
{"error_code:DT_INT64 error:DT_STRING",
 "RpcCheckStatus"},
{"future:DT_RESOURCE deleter:DT_VARIANT",
 "RpcCall"},
{"grad_handle:DT_RESOURCE flow_out:DT_FLOAT",
 "TensorArrayGradV3 TensorArrayGradWithShape"},
{"handle:DT_RESOURCE deleter:DT_VARIANT",
 "AnonymousIteratorV2 AnonymousMemoryCache AnonymousMultiDeviceIterator "
 "AnonymousRandomSeedGenerator AnonymousSeedGenerator"},
{"handle:DT_RESOURCE flow:DT_FLOAT",
 "TensorArrayV3"},
{"i:T cs:T f:T o:T ci:T co:T h:T",
 "BlockLSTM BlockLSTMV2 LSTMBlockCell"},
{"indices:DT_INT32 ids:DT_INT64 weights:DT_FLOAT",
 "ComputeAccidentalHits"},
{"indices:DT_INT64 keys:DT_STRING values:component_types",
 "BarrierTakeMany"},
{"indices:DT_INT64 values:DT_STRING shape:DT_INT64",
 "StringSplit StringSplitV2"},
{"indices:DT_INT64 values:type dense_shape:DT_INT64",
 "CSRSparseMatrixToSparseTensor"},
{"input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T",
 "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3"},
{"input_backprop:T input_min_backprop:T input_max_backprop:T",
 "QuantizeAndDequantizeV4Grad"},
{"integer_tensor:integer_type float_tensor:float_type",
 "SplitDedupData"},
{"key:DT_INT64 values:dtypes",
 "MapUnstageNoKey OrderedMapUnstageNoKey"},
{"key:DT_STRING value:DT_STRING",
 "ReaderRead ReaderReadV2"},
{"key:DT_UINT64 counter:DT_UINT64",
 "StatelessRandomGetKeyCounter"},
{"key:DT_UINT64 counter:DT_UINT64 alg:DT_INT32",
 "StatelessRandomGetKeyCounterAlg"},
{"key_dtype",
 "TensorMapStackKeys"},
{"keys:DT_STRING values:DT_STRING",
 "ReaderReadUpTo ReaderReadUpToV2"},
{"keys:Tkeys values:Tvalues",
 "LookupTableExport LookupTableExportV2"},
{"loss:DT_FLOAT gradient:DT_FLOAT",
 "CTCLossV2"},
{"loss:T backprop:T",
 "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits"},
{"loss:T=DT_FLOAT gradient:T=DT_FLOAT",
 "CTCLoss"},
{"lu:T p:output_idx_type=DT_INT32",
 "Lu"},
{"max_ids_per_sparse_core:DT_INT32 max_unique_ids_per_sparse_core:DT_INT32",
 "GetStatsFromListOfSparseCoreCooTensors"},
{"nearest_center_indices:DT_INT64 nearest_center_distances:DT_FLOAT",
 "NearestNeighbors"},
{"ngrams:DT_STRING ngrams_splits:Tsplits=DT_INT64",
 "StringNGrams"},
{"nmsed_boxes:DT_FLOAT nmsed_scores:DT_FLOAT nmsed_classes:DT_FLOAT valid_detections:DT_INT32",
 "CombinedNonMaxSuppression"},
{"out:T idx:out_idx=DT_INT32",
 "ListDiff"},
{"out:Toutput=DT_QINT32 min_out:DT_FLOAT max_out:DT_FLOAT",
 "QuantizedMatMul QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu"},
{"out:Toutput=DT_QUINT8 min_out:DT_FLOAT max_out:DT_FLOAT",
 "QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize"},
{"out_example_state_data:DT_FLOAT out_delta_sparse_weights:DT_FLOAT*num_sparse_features out_delta_dense_weights:DT_FLOAT*num_dense_features",
 "SdcaOptimizer SdcaOptimizerV2"},
{"out_type",
 "DecodePaddedRaw DecodeRaw ParseTensor"},
{"out_type=DT_FLOAT",
 "StringToNumber"},
{"out_type=DT_INT32",
 "LowerBound RiscShape Shape Size UpperBound VariableShape"},
{"out_type=DT_INT32*N",
 "ShapeN"},
{"out_type=DT_STRING",
 "SerializeManySparse SerializeSparse"},
{"out_type=DT_UINT16",
 "AudioMicrofrontend"},
{"output1:DT_FLOAT output2:DT_STRING",
 "Namespace>TestStringOutput TestStringOutput"},
{"output:DT_FLOAT min:DT_FLOAT max:DT_FLOAT histogram:DT_INT64",
 "CustomAggregator"},
{"output:T argmax:Targmax=DT_INT64",
 "MaxPoolWithArgmax"},
{"output:T min_output:DT_FLOAT max_output:DT_FLOAT",
 "QuantizedAvgPool QuantizedMaxPool"},
{"output:T output_h:T output_c:T reserve_space:T",
 "CudnnRNN"},
{"output:T output_h:T output_c:T reserve_space:T host_reserved:DT_INT8",
 "CudnnRNNV2 CudnnRNNV3"},
{"output:T output_min:DT_FLOAT output_max:DT_FLOAT",
 "QuantizeV2 QuantizedConcat QuantizedConcatV2 QuantizedReshape"},
{"output:T row_pooling_sequence:DT_INT64 col_pooling_sequence:DT_INT64",
 "FractionalAvgPool FractionalMaxPool"},
{"output:T sorted_unique_indices:Tidx=DT_INT32",
 "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2"},
{"output:T value_index:DT_INT32",
 "Merge RefMerge"},
{"output:out_type min_out:DT_FLOAT max_out:DT_FLOAT",
 "QuantizedBiasAdd"},
{"output:out_type output_min:DT_FLOAT output_max:DT_FLOAT",
 "QuantizeDownAndShrinkRange Requantize"},
{"output:out_type=DT_QINT32 min_output:DT_FLOAT max_output:DT_FLOAT",
 "QuantizedConv2D QuantizedConv2DAndRelu QuantizedConv2DPerChannel QuantizedConv2DWithBias "
 "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasSumAndRelu QuantizedDepthwiseConv2D "
 "QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu"},
{"output:out_type=DT_QINT8 min_output:DT_FLOAT max_output:DT_FLOAT",
 "QuantizedConv2DAndRequantize QuantizedConv2DWithBiasAndRequantize"},
{"output:out_type=DT_QUINT8 min_output:DT_FLOAT max_output:DT_FLOAT",
 "QuantizedConv2DAndReluAndRequantize QuantizedConv2DWithBiasAndReluAndRequantize "
 "QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
 "QuantizedConv2DWithBiasSumAndReluAndRequantize "
 "QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize"},
{"output:out_type=DT_QUINT8 output_min:DT_FLOAT output_max:DT_FLOAT",
 "RequantizePerChannel"},
{"output:output_dtype=DT_FLOAT segments:DT_INT32",
 "IsotonicRegression"},
{"output_dtype=DT_FLOAT",
 "DebugNumericSummaryV2"},
{"output_dtype=DT_INT64",
 "Multinomial StatelessMultinomial"},
{"output_false:T output_true:T",
 "RefSwitch Switch"},
{"output_handle:DT_VARIANT tensor:element_dtype",
 "TensorListPopBack"},
{"output_indices:DT_INT64 output_shape:DT_INT64",
 "SparseReshape"},
{"output_indices:DT_INT64 output_values:DT_INT64 output_shape:DT_INT64",
 "SparseCrossHashed"},
{"output_indices:DT_INT64 output_values:DT_STRING output_shape:DT_INT64",
 "SparseCrossV2"},
{"output_indices:DT_INT64 output_values:T",
 "SparseReorder SparseSparseMaximum SparseSparseMinimum"},
{"output_indices:DT_INT64 output_values:T empty_row_indicator:DT_BOOL reverse_index_map:DT_INT64",
 "SparseFillEmptyRows"},
{"output_indices:DT_INT64 output_values:T output_shape:DT_INT64",
 "SparseConcat SparseReduceMaxSparse SparseReduceSumSparse SparseSlice"},
{"output_indices:DT_INT64 output_values:out_type output_shape:DT_INT64",
 "SparseCross"},
{"output_indices:DT_INT64 output_values:output_type output_dense_shape:DT_INT64",
 "DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput"},
{"output_indices:DT_INT64*num_split output_values:T*num_split output_shape:DT_INT64*num_split",
 "SparseSplit"},
{"output_min:DT_FLOAT output_max:DT_FLOAT",
 "RequantizationRange RequantizationRangePerChannel"},
{"output_nested_splits:Tsplits=DT_INT64*OUTPUT_RAGGED_RANK output_dense_values:Tvalues",
 "RaggedGather"},
{"output_nested_splits:Tsplits=DT_INT64*output_ragged_rank output_dense_values:Tvalues",
 "RaggedTensorFromVariant"},
{"output_type=DT_INT32",
 "ExtractJpegShape"},
{"output_type=DT_INT64",
 "ArgMax ArgMin"},
{"output_types",
 "GetElementAtIndex IteratorGetNext IteratorGetNextSync MapDefun "
 "MultiDeviceIteratorGetNextFromShard OptionalGetValue UncompressElement"},
{"output_value_rowids:DT_INT64 output_values:T empty_row_indicator:DT_BOOL reverse_index_map:DT_INT64",
 "RaggedFillEmptyRows"},
{"output_values:out_values_type output_row_splits:out_row_splits_type",
 "RaggedCross"},
{"q:T r:T",
 "Qr"},
{"r0:T=DT_INT32 r1:T=DT_INT32",
 "BroadcastGradientArgs"},
{"r:T u:T c:T h:T",
 "GRUBlockCell"},
{"remapping:DT_INT64 num_present:DT_INT32",
 "GenerateVocabRemapping"},
{"resized_images:T out_min:DT_FLOAT out_max:DT_FLOAT",
 "QuantizedResizeBilinear"},
{"result:out_type result_min:DT_FLOAT result_max:DT_FLOAT",
 "QuantizedBatchNormWithGlobalNormalization"},
{"result_indices:DT_INT64 result_values:T result_shape:DT_INT64",
 "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation"},
{"rois:DT_FLOAT roi_probabilities:DT_FLOAT",
 "GenerateBoundingBoxProposals"},
{"row_ids:DT_INT32 col_ids:DT_INT32 gains:DT_FLOAT",
 "ConvertToCooTensor"},
{"row_ids_list:DT_INT32*num_sc_per_chip col_ids_list:DT_INT32*num_sc_per_chip gains_list:DT_FLOAT*num_sc_per_chip",
 "ConvertToListOfSparseCoreCooTensors"},
{"row_pointers:DT_INT32 sorted_sample_ids:DT_INT32 sorted_token_ids:DT_INT32 sorted_gains:DT_FLOAT row_pointers_unpadded_size:DT_INT32 ids_unpadded_size:DT_INT32 num_minibatches_per_physical_sparse_core:DT_INT32",
 "GetMinibatchesInCsrWithPhysicalReplica"},
{"row_pointers:DT_INT32 sorted_sample_ids:DT_INT32 sorted_token_ids:DT_INT32 sorted_gains:DT_FLOAT row_pointers_unpadded_size:DT_INT32 ids_unpadded_size:DT_INT32 num_minibatches_per_sc:DT_INT32",
 "ConvertToSparseCoreCsrWrappedCooTensor"},
{"row_ptrs:DT_INT32 col_inds:DT_INT32 values:type",
 "CSRSparseMatrixComponents"},
{"row_splits:Tsplits=DT_INT64 char_values:DT_INT32",
 "UnicodeDecode"},
{"row_splits:Tsplits=DT_INT64 char_values:DT_INT32 char_to_byte_starts:DT_INT64",
 "UnicodeDecodeWithOffsets"},
{"rt_nested_splits:Tsplits=DT_INT64 rt_dense_values:T=DT_INT32",
 "RaggedRange"},
{"s:T u:T v:T",
 "BatchSvd Svd"},
{"sampled_candidates:DT_INT64 true_expected_count:DT_FLOAT sampled_expected_count:DT_FLOAT",
 "AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
 "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler"},
{"selected_indices:DT_INT32 selected_scores:T=DT_FLOAT valid_outputs:DT_INT32",
 "NonMaxSuppressionV5"},
{"selected_indices:DT_INT32 valid_outputs:DT_INT32",
 "NonMaxSuppressionV4"},
{"shape_type",
 "TensorListElementShape"},
{"shape_type=DT_INT32*N",
 "ConcatOffset"},
{"sign:T log_abs_determinant:T",
 "LogMatrixDeterminant"},
{"sizes:DT_INT32 values:output_types",
 "DecodeProtoV2"},
{"sorted_row_ids:DT_INT32 sorted_col_ids:DT_INT32 sorted_gains:DT_FLOAT id_counts:DT_INT32",
 "SortListOfSparseCoreCooTensors"},
{"sorted_row_ids:DT_INT32 sorted_col_ids:DT_INT32 sorted_gains:DT_FLOAT splits:DT_INT64 id_counts:DT_INT32 max_ids:DT_INT32 max_uniques:DT_INT32",
 "GetMinibatchSplitsWithPhysicalReplica"},
{"sparse_indices:DT_INT64 sparse_values:T sparse_dense_shape:DT_INT64",
 "RaggedTensorToSparse"},
{"sparse_indices:DT_INT64 sparse_values:dtype sparse_shape:DT_INT64",
 "DeserializeManySparse DeserializeSparse TakeManySparseFromTensorsMap"},
{"sparse_indices:DT_INT64*Nsparse sparse_values:sparse_types sparse_shapes:DT_INT64*Nsparse dense_values:Tdense",
 "ParseExample"},
{"sparse_indices:DT_INT64*num_sparse sparse_values:sparse_types sparse_shapes:DT_INT64*num_sparse dense_values:Tdense",
 "ParseSingleExample"},
{"sparse_indices:DT_INT64*num_sparse sparse_values:sparse_types sparse_shapes:DT_INT64*num_sparse dense_values:Tdense ragged_values:ragged_value_types ragged_row_splits:ragged_split_types",
 "ParseExampleV2"},
{"sum_indices:DT_INT64 sum_values:T sum_shape:DT_INT64",
 "SparseAdd"},
{"t",
 "OutTypeListRestrict"},
{"tensor:element_dtype lengths:DT_INT64",
 "TensorListConcat TensorListConcatV2"},
{"tensor_type",
 "Recv"},
{"topk:DT_FLOAT topk_indices:DT_INT32",
 "TopKUnique TopKWithUnique"},
{"type",
 "Bitcast CSRSparseMatrixToDense"},
{"value:dtype lengths:DT_INT64",
 "TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3"},
{"value_dtype",
 "TensorMapLookup"},
{"values:T indices:DT_INT32",
 "ApproxTopK TopK"},
{"values:T indices:index_type=DT_INT32",
 "TopKV2"},
{"vocab_word:DT_STRING vocab_freq:DT_INT32 words_per_epoch:DT_INT64 current_epoch:DT_INT32 total_words_processed:DT_INT64 examples:DT_INT32 labels:DT_INT32",
 "Skipgram"},
{"weights:T*num_params biases:T*num_params",
 "CudnnRNNParamsToCanonical"},
{"weights:T*num_params_weights biases:T*num_params_biases",
 "CudnnRNNParamsToCanonicalV2"},
{"x_backprop:T scale_backprop:T offset_backprop:T reserve_space_3:T reserve_space_4:T",
 "FusedBatchNormGrad"},
{"x_backprop:T scale_backprop:U offset_backprop:U reserve_space_3:U reserve_space_4:U",
 "FusedBatchNormGradV2"},
{"x_backprop:T scale_backprop:U offset_backprop:U reserve_space_4:U reserve_space_5:U",
 "FusedBatchNormGradV3"},
{"x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T wci_grad:T wcf_grad:T wco_grad:T b_grad:T",
 "BlockLSTMGrad BlockLSTMGradV2"},
{"y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T",
 "FusedBatchNorm"},
{"y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U",
 "FusedBatchNormV2"},
{"y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U",
 "FusedBatchNormV3"},
{"y:T idx:out_idx=DT_INT32",
 "Unique UniqueV2"},
{"y:T idx:out_idx=DT_INT32 count:out_idx=DT_INT32",
 "UniqueWithCounts UniqueWithCountsV2"},
{"y:T y_min:DT_FLOAT y_max:DT_FLOAT",
 "QuantizedInstanceNorm"},
{"z:Toutput=DT_QINT32 min_z:DT_FLOAT max_z:DT_FLOAT",
 "QuantizedAdd QuantizedMul"},
