"""Feeds whose photos tell children's wear from adults', each with a look-alike on the other side."""

from tests.support.fake_encoder import photo


def wardrobe(count=30, labelled=lambda number, age: True, signal=0.8):
    return [
        {
            "id": f"{age}-{number}",
            "title": "Item",
            "age_group": age if labelled(number, age) else "",
            "photo": photo(1000 * side + 5000 + number, like=number % 6, young=side * signal),
        }
        for age, side in (("kids", 1), ("adult", -1))
        for number in range(count)
    ]
