"""A Doom map of one straight corridor, in which each cell has walls of its own."""

import struct

TEXTURES = ("STARTAN2", "BRICK7", "STONE2", "MARBLE1", "WOOD1", "COMPBLUE", "REDWALL")
CELL_LENGTH, WIDTH = 128, 96


def centre_of(cell: int) -> tuple[int, int]:
    return cell * CELL_LENGTH + CELL_LENGTH // 2, WIDTH // 2


def corridor_wad() -> bytes:
    """The file that the engine loads: a header, the lumps, and their directory."""
    lumps = {b"MAP01": b"", b"TEXTMAP": _text_map().encode(), b"ENDMAP": b""}
    offset, directory = struct.calcsize("<4sii"), b""
    for name, lump in lumps.items():
        directory += struct.pack("<ii8s", offset, len(lump), name)
        offset += len(lump)
    return struct.pack("<4sii", b"PWAD", len(lumps), offset) + b"".join(lumps.values()) + directory


def _text_map() -> str:
    """In the Universal Doom Map Format. Walls face inward when they run clockwise."""
    ends = [cell * CELL_LENGTH for cell in range(len(TEXTURES) + 1)]
    corners = [(x, WIDTH) for x in ends] + [(x, 0) for x in reversed(ends)]
    walls = [*TEXTURES, TEXTURES[-1], *reversed(TEXTURES), TEXTURES[0]]
    x, y = centre_of(0)
    blocks = [
        'namespace = "zdoom";',
        f"thing {{ x = {x}.0; y = {y}.0; angle = 0; type = 1; single = true; }}",
        'sector { texturefloor = "FLOOR0_1"; textureceiling = "CEIL1_1"; heightceiling = 96;'
        " lightlevel = 208; }",
    ]
    for number, ((x, y), texture) in enumerate(zip(corners, walls, strict=True)):
        following = (number + 1) % len(corners)
        blocks += [
            f"vertex {{ x = {x}.0; y = {y}.0; }}",
            f'sidedef {{ sector = 0; texturemiddle = "{texture}"; }}',
            f"linedef {{ v1 = {number}; v2 = {following}; sidefront = {number}; }}",
        ]
    return "\n".join(blocks)
