import random

import pytest

NAMES = "region,shop,units,revenue,margin\n"
NORTH = "North,N1,62,6806,0.2\nNorth,N2,32,1484,0.4\nNorth,N3,29,5163,0.1\n"
SOUTH = "South,S1,68,3380,0.3\nSouth,S2,78,4471,0.2\n"
WEST = "West,W1,5,700,0.5\n"
RECORDS = NAMES + NORTH + SOUTH + WEST


@pytest.mark.parametrize(
    "labels",
    [
        ("North Total,", "South Total,", "West Total,", "Grand Total,"),
        ("North,Subtotal", "South,Subtotal", "West,Subtotal", "Total,"),
        (",Total", ",Total", ",Total", "All regions,"),
        ("Summe Nord,", "Summe Süd,", "Summe West,", "Gesamtergebnis,"),
    ],
)
def test_subtotals_are_left_out_and_named(read, labels):
    north, south, west, grand = labels
    rows = f"{NORTH}{north},123,13453,0.17\n{SOUTH}{south},146,7851,0.24\n{WEST}{west},5,700,0.5\n{grand},274,22004,\n"
    result = read(NAMES + rows)
    assert result.values == read(RECORDS).values
    assert all(f"line {line} " in result.warnings["total_row"] for line in (5, 8, 10, 11))


@pytest.mark.parametrize(
    "saved",
    [
        RECORDS + "World,,274,22004,1.7\n",
        RECORDS.replace(NAMES, NAMES + "Total,,274,22004,\n"),
        RECORDS + "Total,,275,22000,\n" + "".join(f"{number}. Rounded,,,,\n" for number in range(20)),
        RECORDS + ",,,,\nFigures are provisional until the audit,,,,\nAsk the office,,,,\n",
    ],
)
def test_other_totals_and_notes(read, saved):
    assert read(saved).values == read(RECORDS).values


def test_a_total_of_amounts_as_they_are_written(read):
    rows = "id;cost;weight\na;1.200,50 €;345 g\nb;99,50 €;1,5 kg\nc;700,00 €;155 g\nTotal;2.000,00 €;2 kg\n"
    assert read(rows).values["b"] == {"cost": 99.5, "weight": 1500}
    assert list(read(rows).values) == ["a", "b", "c"]


def test_a_first_row_with_a_name_of_its_own_is_kept_and_pointed_out(read):
    result = read(RECORDS.replace(NAMES, NAMES + "Norway,,274,22004,\n"))
    assert len(result.values) == 7
    assert "'Norway'" in result.warnings["total_kept"]


def test_records_named_like_totals_are_kept(read):
    rng = random.Random(0)
    names = ["Total Recall", "All Saints", "Sum 41", "Max", "Colgate Total", "Overall", "Oslo", "Mean"]
    for size in (4, 8, 30, 300):
        rows = [
            f"{rng.choice(names)},{rng.randint(1, 9)},{rng.randint(1, 500)},{rng.choice('abc')}" for _ in range(size)
        ]
        assert len(read("\n".join(["title,stars,price,shelf", *rows])).values) == size


def test_subtotals_in_a_long_table(read):
    rows = [NAMES]
    for group in range(300):
        rows += [f"R{group},S{shop},{shop},{group + 1},0.5\n" for shop in range(100)]
        rows.append(f"R{group} Total,,4950,{100 * (group + 1)},\n")
    assert len(read("".join(rows)).values) == 30_000


def test_a_pivot_tables_subtotals_stand_above_their_groups(read):
    names = "Row Labels,Sum of units,Sum of revenue\n"
    shops = ["N1,62,680\nN2,32,148\n", "S1,68,338\n", "W1,5,70\nW2,0,0\n"]
    groups = ["North,94,828\n" + shops[0], "South,68,338\n" + shops[1], "West,5,70\n" + shops[2]]
    expected = read(names + "".join(shops), key="1").values
    for rows in ("".join(groups), f"2023,162,1166\n{groups[0]}{groups[1]}2024,5,70\n{groups[2]}"):
        result = read(f"{names}{rows}Grand Total,167,1236\n", key="1")
        assert result.values == expected
        assert "'South'" in result.warnings["total_row"]
