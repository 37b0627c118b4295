"""Golden functions for the ops of transformers that ttnn gives none: heads, caches and rotary embeddings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def _split(fused: Tensor, heads: Sequence[int]) -> list[Tensor]:
    """[batch, 1, rows, all heads side by side] -> each [batch, its heads, rows, a head's size]."""
    return list(fused.unflatten(-1, (sum(heads), -1)).squeeze(1).transpose(1, 2).split(list(heads), 1))


def _create_heads(
    fused: Tensor,
    input_kv: Tensor | None = None,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    transpose_k_heads: bool = True,
) -> list[Tensor]:
    shared = num_kv_heads or num_heads
    fused = fused if input_kv is None else torch.cat([fused, input_kv], -1)
    query, key, value = _split(fused, (num_heads, shared, shared))
    return [query, key.mT if transpose_k_heads else key, value]


def _create_heads_decode(fused: Tensor, *, num_heads: int, num_kv_heads: int | None = None) -> list[Tensor]:
    """A row is a user, and the users become the second dimension."""
    shared = num_kv_heads or num_heads
    return [each.transpose(1, 2) for each in _split(fused, (num_heads, shared, shared))]


def _concat_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2).unsqueeze(1)


def _concat_heads_decode(heads: Tensor, *, num_heads: int) -> Tensor:
    return heads[:, :, :num_heads].flatten(2).unsqueeze(1)


def _paged_update(
    cache: Tensor,
    rows: Tensor,
    *,
    update_idxs: Sequence[int] = (),
    update_idxs_tensor: Tensor | None = None,
    share_cache: bool | None = None,
    page_table: Tensor | None = None,
) -> Tensor:
    """A cache is [users or blocks, heads, positions, size]. A position of -1 leaves that user out."""
    positions = update_idxs if update_idxs_tensor is None else update_idxs_tensor.flatten().tolist()
    heads, length = cache.shape[1:3]
    for user, position in enumerate(positions[: rows.shape[1]]):
        if position in (-1, 2**32 - 1):
            continue
        block = 0 if share_cache else user
        if page_table is not None:
            block, position = int(page_table[user, position // length]), position % length
        cache[block, :, position] = rows[0, user, :heads]
    return cache


def _paged_fused_update(
    keys: Tensor,
    new_keys: Tensor,
    values: Tensor,
    new_values: Tensor,
    *,
    update_idxs: Sequence[int] = (),
    update_idxs_tensor: Tensor | None = None,
    share_cache: bool | None = None,
    page_table: Tensor | None = None,
) -> list[Tensor]:
    return [
        _paged_update(
            cache,
            rows,
            update_idxs=update_idxs,
            update_idxs_tensor=update_idxs_tensor,
            share_cache=share_cache,
            page_table=page_table,
        )
        for cache, rows in ((keys, new_keys), (values, new_values))
    ]


def _paged_fill(
    cache: Tensor,
    rows: Tensor,
    page_table: Tensor,
    *,
    batch_idx: int = 0,
    batch_idx_tensor: Tensor | None = None,
) -> Tensor:
    users = [batch_idx] if batch_idx_tensor is None else batch_idx_tensor.flatten().tolist()
    for user, own in zip(users, rows, strict=True):
        for page, part in enumerate(own.split(cache.shape[2], 1)):
            cache[int(page_table[user, page]), :, : part.shape[1]] = part
    return cache


def _rotate_half(x: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def _rotary(x: Tensor, cos: Tensor, sin: Tensor, token_index: int | None = None) -> Tensor:
    """ttnn's knows only the case of one token."""
    rows = slice(x.shape[-2]) if token_index is None else slice(token_index, token_index + 1)
    return x * cos[..., rows, :] + _rotate_half(x) * sin[..., rows, :]


def _angles(x: Tensor, table: Tensor, is_decode_mode: bool) -> Tensor:
    """When decoding, a row is a head, and all of a user's heads take the table's first row."""
    return table[:, : x.shape[1], :1] if is_decode_mode else table[..., : x.shape[-2], :]


def _rotary_hf(x: Tensor, cos: Tensor, sin: Tensor, *, is_decode_mode: bool = False) -> Tensor:
    return x * _angles(x, cos, is_decode_mode) + _rotate_half(x) * _angles(x, sin, is_decode_mode)


def _rotary_llama(
    x: Tensor, cos: Tensor, sin: Tensor, matrix: Tensor, *, is_decode_mode: bool = False
) -> Tensor:
    """A tile of the matrix turns each tile of a row by itself. When decoding, each user has its own."""
    tiles = matrix[..., :32].reshape(-1, 1, 32, 32)[: x.shape[1] if is_decode_mode else 1]
    turned = (x.unflatten(-1, (-1, 32)) @ tiles).flatten(-2)
    return x * _angles(x, cos, is_decode_mode) + turned * _angles(x, sin, is_decode_mode)


GOLDENS: dict[str, Callable[..., Any]] = {
    "ttnn.experimental.nlp_concat_heads": _concat_heads,
    "ttnn.experimental.nlp_concat_heads_decode": _concat_heads_decode,
    "ttnn.experimental.nlp_create_qkv_heads": _create_heads,
    "ttnn.experimental.nlp_create_qkv_heads_decode": _create_heads_decode,
    "ttnn.experimental.paged_fill_cache": _paged_fill,
    "ttnn.experimental.paged_fused_update_cache": _paged_fused_update,
    "ttnn.experimental.paged_update_cache": _paged_update,
    "ttnn.experimental.rotary_embedding": _rotary,
    "ttnn.experimental.rotary_embedding_hf": _rotary_hf,
    "ttnn.experimental.rotary_embedding_llama": _rotary_llama,
    "ttnn.experimental.rotate_half": _rotate_half,
}
