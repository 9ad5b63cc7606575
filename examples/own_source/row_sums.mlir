// Sums the rows of a matrix on a GPU, through workgroup memory. It prints [2016, 2080, 2144, 2208].
func.func private @printMemrefF32(memref<*xf32>)

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant 4 : index
  %columns = arith.constant 64 : index
  %matrix = memref.alloc() : memref<4x64xf32>
  %sums = memref.alloc() : memref<4xf32>
  scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) {
    %index = arith.addi %i, %j : index
    %whole = arith.index_cast %index : index to i32
    %value = arith.sitofp %whole : i32 to f32
    memref.store %value, %matrix[%i, %j] : memref<4x64xf32>
  }

  gpu.launch blocks(%bx, %row, %bz) in (%gx = %c1, %gy = %rows, %gz = %c1)
             threads(%column, %ty, %tz) in (%width = %columns, %sy = %c1, %sz = %c1)
             workgroup(%staged: memref<64xf32, #gpu.address_space<workgroup>>) {
    %own = memref.load %matrix[%row, %column] : memref<4x64xf32>
    memref.store %own, %staged[%column] : memref<64xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %first = arith.cmpi eq, %column, %c0 : index
    scf.if %first {
      %zero = arith.constant 0.0 : f32
      %total = scf.for %k = %c0 to %width step %c1 iter_args(%sum = %zero) -> f32 {
        %term = memref.load %staged[%k] : memref<64xf32, #gpu.address_space<workgroup>>
        %next = arith.addf %sum, %term : f32
        scf.yield %next : f32
      }
      memref.store %total, %sums[%row] : memref<4xf32>
    }
    gpu.terminator
  }

  %printed = memref.cast %sums : memref<4xf32> to memref<*xf32>
  call @printMemrefF32(%printed) : (memref<*xf32>) -> ()
  memref.dealloc %matrix : memref<4x64xf32>
  memref.dealloc %sums : memref<4xf32>
  return
}
