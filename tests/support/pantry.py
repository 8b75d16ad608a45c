"""A made-up shop whose facts can be told from its descriptions."""

import random

AISLES = {
    "fruit": "apple pear plum cherry peach banana orange lemon grape melon",
    "tools": "hammer saw chisel wrench pliers drill spanner mallet clamp trowel",
    "clothes": "shirt jacket trousers scarf skirt coat socks gloves blouse sweater",
    "instruments": "violin flute trumpet piano guitar drum oboe harp cello banjo",
}
_QUALITIES = ("cheap", "small", "large", "fine", "plain", "rare", "heavy", "light", "local", "imported", "popular")


def pantry(each=50):
    """Descriptions by name, and facts. An item's supplier is a matter of chance, so only text tells its aisle."""
    rng, descriptions, facts = random.Random(0), {}, []
    for aisle, things in AISLES.items():
        for _ in range(each):
            name = f"i{len(descriptions)}"
            descriptions[name] = "a {} and {} {}".format(*rng.sample(_QUALITIES, 2), rng.choice(things.split()))
            facts += [(name, "aisle", aisle), (name, "supplier", f"s{rng.randrange(8)}")]
    return descriptions, facts
