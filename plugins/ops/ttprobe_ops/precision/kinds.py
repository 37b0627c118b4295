"""ttnn's ops by the kind of error that they make. The figures are of ttnn 0.81.1 on a simulated Blackhole."""

from __future__ import annotations


def _ops(names: str) -> frozenset[str]:
    return frozenset(f"ttnn.{name}" for name in names.split())


PLACEMENTS = _ops("""
    abs allocate_tensor_on_device assign clone copy deallocate empty empty_like experimental.typecast
    from_device identity interleaved_to_sharded interleaved_to_sharded_partial move neg reallocate reshard
    sharded_to_interleaved sharded_to_interleaved_partial squeeze tilize tilize_with_val_padding
    tilize_with_zero_padding to_device to_dtype to_layout to_memory_config to_torch typecast unsqueeze
    unsqueeze_to_4D untilize untilize_with_unpadding
""")
"""Exact, and each magnitude keeps its row and column."""
MOVES = _ops("""
    Tensor.__getitem__ adaptive_max_pool2d all_broadcast all_gather broadcast chunk concat embedding expand
    experimental.all_gather_async experimental.all_to_all_async experimental.broadcast_to
    experimental.concatenate_heads experimental.convert_to_chw experimental.convert_to_hwc
    experimental.create_qkv_heads experimental.create_qkv_heads_from_separate_tensors
    experimental.nlp_concat_heads experimental.nlp_concat_heads_decode experimental.nlp_create_qkv_heads
    experimental.nlp_create_qkv_heads_decode experimental.nlp_create_qkv_heads_falcon7b
    experimental.nlp_create_qkv_heads_segformer experimental.nlp_create_qkv_heads_vit
    experimental.nlp_kv_cache_load_slice experimental.padded_slice experimental.paged_fill_cache
    experimental.paged_fused_update_cache experimental.paged_update_cache experimental.rotate_half
    experimental.slice_write experimental.split_query_key_value_and_split_heads experimental.view fill
    fill_cache fill_implicit_tile_padding fill_ones_rm fill_rm fold full full_like gather index_fill
    indexed_fill kv_cache.fill_cache_for_user_ kv_cache.update_cache_for_token_ mesh_partition moreh_full
    moreh_full_like moreh_getitem narrow ones ones_like pad permute point_to_point repeat repeat_interleave
    reshape reshape_on_device roll scatter slice split stack tosa_gather tosa_scatter
    transformer.concatenate_heads transformer.split_query_key_value_and_split_heads transpose tril triu
    update_cache upsample view zeros zeros_like
""")
"""Exact: they only move values."""
SELECTIONS = _ops("""
    argmax ceil clamp clip eq eq_ eqz floor ge ge_ gez gt gt_ gtz hardshrink hardtanh heaviside isfinite
    isinf isnan isneginf isposinf le le_ lez logical_and logical_and_ logical_not logical_not_ logical_or
    logical_or_ logical_xor logical_xor_ lt lt_ ltz max max_pool2d maximum min minimum ne ne_ nez relu relu6
    relu_max relu_min sign signbit sort threshold topk trunc where
""")
"""Exact: each value is an input's or a constant."""
ONLY_MOVING = {"scalar": 1, "reduce": None, "mode": "nearest"}
"""With another value for one of these arguments, such an op computes."""
CROSSING = _ops("""
    all_broadcast all_gather broadcast experimental.all_gather_async experimental.all_to_all_async
    generic_op point_to_point
""")
"""Of the known ops, those that may move values between chips."""
RANKINGS = _ops("argmax max_pool2d sort topk")

SUMS = _ops("add add_ sub sub_ subtract subtract_ rsub addalpha subalpha addcmul addcdiv lerp mac")
PRODUCTS = _ops("deg2rad div divide leaky_relu mul mul_ multiply multiply_ rad2deg rdiv square")
"""Both kinds work element by element, and round once or twice."""

FUNCTIONS = _ops("""
    acos acosh asin asinh atan atan2 atanh cbrt celu cos cosh elu erf exp exp2 expm1 frac gelu hardsigmoid
    hardswish hypot ldexp log log10 log1p log2 logaddexp logit mish pow reciprocal round rsqrt selu sigmoid
    silu sin sinh softshrink softsign sqrt squared_difference tan tanh tanhshrink
""")
"""Right to about a step of bfloat16, or to some tens of float32's."""
COARSE_FUNCTIONS = _ops("erfc erfinv lgamma log_sigmoid softplus xlogy")
"""No better in float32 than in bfloat16."""
FLOAT32_FUNCTIONS = _ops("""
    bias_gelu bias_gelu_ div_no_nan divide_ floor_div fmod geglu glu hardmish ldexp_ logaddexp2 logaddexp2_
    logaddexp_ outer polyval prelu reglu remainder rpow rsub_ sigmoid_accurate squared_difference_ swiglu
    swish
""")
COARSE_FLOAT32_FUNCTIONS = _ops("digamma i0 i1 l1_loss mse_loss multigammaln polygamma")
"""The same two kinds, of ops whose error is known only in float32."""
APPROXIMATIONS = {"ttnn.gelu": 0.024, "ttnn.sigmoid": 0.04}
"""The absolute error of the fast mode, over the inputs where it is worst."""
RELATIVE_APPROXIMATIONS = {"ttnn.tanh": 0.045}
"""The relative error of a fast mode that is coarser than the exponential's."""

REDUCTIONS = _ops("sum mean")
SCANS = _ops("cumprod cumsum")
MATMULS = _ops("matmul linear conv2d experimental.minimal_matmul")
NORMS = _ops("layer_norm rms_norm std var")
SOFTMAXES = _ops("""
    scale_mask_softmax scale_mask_softmax_in_place softmax softmax_in_place transformer.attention_softmax
    transformer.attention_softmax_ transformer.paged_scaled_dot_product_attention_decode
    transformer.scaled_dot_product_attention transformer.scaled_dot_product_attention_decode
""")
"""Both kinds take several steps, each of which rounds."""
FLOAT32_SUMS = _ops("layer_norm std var")
"""Without a compute config."""

PROPORTIONAL = PRODUCTS | _ops("exp exp2 reciprocal rsqrt sqrt std var")
"""Nothing cancels in them, so a small value has an error as small."""
