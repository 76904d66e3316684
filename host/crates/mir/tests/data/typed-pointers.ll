; IR that every llc from 14 on compiles: typed pointers, and calls of debug intrinsics.
target triple = "x86_64-unknown-linux-gnu"

%pair = type { i8, i64, [3 x i32] }

@table = internal global [4 x i32] zeroinitializer

define i32 @sum(%pair* %p, i32 %n) !dbg !4 {
entry:
  %cell = alloca i32
  call void @llvm.dbg.declare(metadata i32* %cell, metadata !9, metadata !DIExpression()), !dbg !10
  call void @llvm.dbg.value(metadata i32 %n, metadata !7, metadata !DIExpression()), !dbg !10
  %field = getelementptr inbounds %pair, %pair* %p, i64 1, i32 2, i64 1
  %first = load volatile i32, i32* %field, !dbg !10
  br label %"the, loop"

"the, loop":
  %i = phi i32 [ %first, %entry ], [ %next, %"the, loop" ]
  call void @llvm.dbg.label(metadata !11), !dbg !10
  %next = add nsw i32 %i, -3, !dbg !10
  call void @llvm.dbg.value(metadata i32 %next, metadata !8, metadata !DIExpression()), !dbg !10
  store i32 %next, i32* getelementptr ([4 x i32], [4 x i32]* @table, i64 0, i64 2), !dbg !10
  call void @use(i32* nonnull align 4 %cell, double 2.5), !dbg !10
  %more = icmp sgt i32 %next, %n, !dbg !10
  br i1 %more, label %"the, loop", label %done, !dbg !10

done:
  ret i32 %next, !dbg !10
}

declare void @use(i32*, double)
declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.dbg.label(metadata)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "sum.c", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "sum", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocalVariable(name: "n", arg: 2, scope: !4, file: !1, line: 1, type: !6)
!8 = !DILocalVariable(name: "next", scope: !4, file: !1, line: 2, type: !6)
!9 = !DILocalVariable(name: "cell", scope: !4, file: !1, line: 2, type: !6)
!10 = !DILocation(line: 3, column: 1, scope: !4)
!11 = !DILabel(scope: !4, name: "again", file: !1, line: 3)
