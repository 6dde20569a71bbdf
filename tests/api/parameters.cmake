# A compiler cannot tell when two parameters of one type change places, so this pins their order by
# their names. Add to it; only the renaming of a parameter may change a line.

# Each `call(a, b)` is declared in the header with those parameters, in that order, among any others.
function(in_order header)
  file(READ ${ROOT}/include/warpline/${header} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "[ \n]+" " " text "${text}")
  foreach(call IN LISTS ARGN)
    string(REGEX MATCHALL "[a-z_0-9]+" parameters "${call}")
    list(POP_FRONT parameters function)
    list(TRANSFORM parameters PREPEND "[^;()]*[a-zA-Z_0-9>*&] ")  # After a type, so not in a call.
    list(JOIN parameters "( = [^,]+)?," pattern)
    if(NOT text MATCHES " ${function}\\(${pattern}[,) ]")
      message(SEND_ERROR "${header} no longer declares ${call}")
    endif()
  endforeach()
endfunction()

in_order(collective/exchange.cuh "scatter(x, ranks)")
in_order(collective/segmented.cuh "segment_numbers(offsets, segments, first)")
in_order(memory/load_items.cuh "load_items(count, fill)")
in_order(memory/on_device.cuh "set(rows, columns, pitch)")
in_order(memory/tile_load.cuh "rows(first, valid)")
in_order(mma/carried.cuh "add(a, b)")
in_order(mma/fragment_memory.cuh
  "load_fragment(valid_rows, valid_columns, pitch)" "load_fragment(row, column)"
  "store_fragment(valid_rows, valid_columns, pitch)" "store_fragment(row, column)"
  "store_transposed(valid_rows, valid_columns, pitch)" "store_transposed(row, column)")
in_order(mma/sparse.cuh "pattern_words(rows, columns)" "place_in_pattern(row, column)" "sparse(row, column)")
in_order(mma/split_k.cuh "put(row, column)" "put_transposed(row, column)")
in_order(pipeline/every_nth.cuh "every_nth(n, first)")
in_order(pipeline/groups.cuh "count(matrices, rows, columns)" "batched_tiles(matrices, rows, columns)"
  "most(groups, rows, columns)" "grouped_tiles(groups, rows, columns)")
in_order(pipeline/work_queue.cuh "items_per_group(count, own, groups)")

in_order(kernels/attention.cuh "forward(q, k, v, out)" "forward_by(q, k, v, out)" "backward(q, k, v, out)")
in_order(kernels/histogram.cuh "scratch_bytes(count, bins)" "count(count, bins)")
in_order(kernels/row_norms.cuh "layer_norm(weight, bias)" "add_layer_norm(weight, bias)"
  "backward_scratch_bytes(rows, columns)" "layer_norm_backward(d_weight, d_bias)")
in_order(kernels/segmented.cuh "scratch_bytes(count, segments)" "reduce(count, segments)" "sum(count, segments)")
in_order(kernels/stencil.cuh "step(in_pitch, out_pitch, rows, columns)")
in_order(kernels/top_k.cuh "scratch_bytes(rows, columns, k)" "largest(rows, columns, pitch, k)"
  "smallest(rows, columns, pitch, k)")
in_order(kernels/transpose.cuh "transpose(in_pitch, out_pitch, rows, columns)")
