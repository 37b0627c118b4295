"""One call of each op for which ttprobe has a golden function and ttnn has none. All must pass.

probe profile benchmarks/transformer_ops.py
"""

import torch
import ttnn

USERS, HEADS, SHARED, SIZE, ROWS = 4, 4, 2, 64, 64
torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
ops = ttnn.experimental


def up(*shape, memory=None):
    values = torch.randn(shape).bfloat16()
    return ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device, memory_config=memory)


def integers(values):
    return ttnn.from_torch(torch.tensor(values, dtype=torch.int32), device=device)


def by_user(width=SIZE, row=0):
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, row), ttnn.CoreCoord(USERS - 1, row))])
    shards = ttnn.ShardSpec(cores, [32, width], ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shards)


def prefill(cache, pages):
    heads = {"num_heads": HEADS, "num_kv_heads": SHARED}
    ops.nlp_create_qkv_heads(up(2, 1, ROWS, HEADS * SIZE), up(2, 1, ROWS, 2 * SHARED * SIZE), **heads)
    fused = up(1, 1, ROWS, (HEADS + 2 * SHARED) * SIZE)
    q, k, _ = ops.nlp_create_qkv_heads(fused, **heads, transpose_k_heads=False)
    cos, sin = up(1, 1, ROWS, SIZE), up(1, 1, ROWS, SIZE)
    ops.rotary_embedding(q, cos, sin)
    ops.rotary_embedding_hf(q, cos, sin)
    ops.rotary_embedding_llama(q, cos, sin, up(1, 1, 32, 32))
    ops.rotate_half(q)
    ops.paged_fill_cache(cache, k, pages, batch_idx=2)
    ops.paged_fill_cache(cache, k, pages, batch_idx_tensor=integers([1]))
    ops.nlp_concat_heads(q)


def decode(keys, values, pages):
    positions = integers([3, 40, -1, 63])
    fused = up(1, 1, USERS, (HEADS + 2 * SHARED) * SIZE, memory=ttnn.L1_MEMORY_CONFIG)
    q, k, _ = ops.nlp_create_qkv_heads_decode(fused, num_heads=HEADS, num_kv_heads=SHARED)
    cos, sin = (up(1, USERS, 1, SIZE, memory=by_user()) for _ in range(2))
    ops.rotary_embedding_hf(q, cos, sin, is_decode_mode=True)
    ops.rotary_embedding_llama(q, cos, sin, up(1, 1, 32 * USERS, 32, memory=by_user(32)), is_decode_mode=True)
    ops.paged_update_cache(up(USERS, SHARED, ROWS, SIZE), k, update_idxs=[0, 5, 33, 63])
    ops.paged_update_cache(keys, k, update_idxs_tensor=positions, page_table=pages)
    v = up(1, USERS, SHARED, SIZE, memory=by_user(row=1))
    ops.paged_fused_update_cache(keys, k, values, v, update_idxs_tensor=positions, page_table=pages)
    out = ttnn.transformer.paged_scaled_dot_product_attention_decode(
        q, keys, values, pages, cur_pos_tensor=integers([3, 40, 17, 63])
    )
    return ops.nlp_concat_heads_decode(ttnn.to_memory_config(out, by_user()), num_heads=HEADS)


def reshapes():
    ttnn.reshape(up(1, 1, 32, 64), (1, 1, USERS, 64), (1, 1, 32, 64))
    ttnn.reshape(up(1, 1, USERS, 64), ttnn.Shape([1, 1, 32, 64]), ttnn.Shape([1, 1, 32, 64]))
    ops.view(up(1, 2, 32, 64), (1, 1, 64, 64))


caches = [up(2 * USERS, SHARED, 32, SIZE) for _ in range(2)]
table = integers(torch.randperm(2 * USERS).reshape(USERS, 2).tolist())
prefill(caches[0], table)
decode(*caches, table)
reshapes()
ttnn.close_device(device)
