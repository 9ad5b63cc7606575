// A transpose, which the parameter mlir_passes tiles.
func.func @transpose(%to: memref<${N}x${N}xf32>, %from: memref<${N}x${N}xf32>) {
  affine.for %i = 0 to N {
    affine.for %j = 0 to N {
      %value = affine.load %from[%j, %i] : memref<${N}x${N}xf32>
      affine.store %value, %to[%i, %j] : memref<${N}x${N}xf32>
    }
  }
  return
}
