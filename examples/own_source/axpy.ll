; y += a x, LANES elements at a time.
define void @axpy(ptr noalias %y, ptr noalias %x, float %a, i64 %count) {
entry:
  %first = insertelement <LANES x float> poison, float %a, i64 0
  %factor = shufflevector <LANES x float> %first, <LANES x float> poison, <LANES x i32> zeroinitializer
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %from = getelementptr float, ptr %x, i64 %i
  %to = getelementptr float, ptr %y, i64 %i
  %xs = load <LANES x float>, ptr %from, align 4
  %ys = load <LANES x float>, ptr %to, align 4
  %sums = call <LANES x float> @llvm.fmuladd.v${LANES}f32(<LANES x float> %factor, <LANES x float> %xs, <LANES x float> %ys)
  store <LANES x float> %sums, ptr %to, align 4
  %next = add i64 %i, LANES
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
