"""Which vgroup holds a child table. A bad timestamp fails its vgroup, and the others commit."""

_MASK = 0xFFFFFFFF


def vgroup_of(database, child):
    count = database.options["vgroups"]
    return min(_murmur3(f"1.{database.name}.{child}".encode()) // (_MASK // count), count - 1)


def _murmur3(data, state=0x12345678):
    for start in range(0, len(data), 4):
        word = data[start : start + 4]
        state ^= _rotate(int.from_bytes(word, "little") * 0xCC9E2D51, 15) * 0x1B873593 & _MASK
        if len(word) == 4:
            state = (_rotate(state, 13) * 5 + 0xE6546B64) & _MASK
    state ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _MASK
    return state


def _rotate(value, bits):
    value &= _MASK
    return (value << bits | value >> 32 - bits) & _MASK
