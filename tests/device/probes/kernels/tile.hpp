#pragma once

constexpr uint32_t TILE_BYTES = 2048;
