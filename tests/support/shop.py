"""A small database with every kind of key, in SQL that SQLite, PostgreSQL and MariaDB all take, and what it holds."""

SHOP = [
    """CREATE TABLE staff (id INTEGER PRIMARY KEY, name VARCHAR(20), badge VARCHAR(9) UNIQUE, boss INTEGER, hired DATE,
       FOREIGN KEY (boss) REFERENCES staff (id))""",
    """CREATE TABLE shelf (aisle VARCHAR(9), place INTEGER, width DECIMAL(5, 2), keeper VARCHAR(9),
       PRIMARY KEY (aisle, place), FOREIGN KEY (keeper) REFERENCES staff (badge))""",
    """CREATE TABLE visit (aisle VARCHAR(9), place INTEGER, remark VARCHAR(20),
       FOREIGN KEY (aisle, place) REFERENCES shelf (aisle, place))""",
    """CREATE TABLE trains (mentor INTEGER, learner INTEGER,
       FOREIGN KEY (learner) REFERENCES staff (id), FOREIGN KEY (mentor) REFERENCES staff (id))""",
    "INSERT INTO staff VALUES (1, 'Ann', '17', NULL, '2020-02-01'), (2, 'Zoë', '18', 1, NULL)",
    "INSERT INTO shelf VALUES ('a/b', 1, 1.25, '18'), ('a', 2, 3, NULL)",
    "INSERT INTO visit VALUES ('a', 2, 'NA'), ('a/b', 1, '=1+1')",
    "INSERT INTO trains VALUES (2, 1)",
]
ENTITIES = {
    "staff/1": {"staff.name": "Ann", "staff.badge": "17", "staff.hired": "2020-02-01"},
    "staff/2": {"staff.name": "Zoë", "staff.badge": "18"},
    "shelf/a%2Fb/1": {"shelf.aisle": "a/b", "shelf.place": 1, "shelf.width": 1.25},
    "shelf/a/2": {"shelf.aisle": "a", "shelf.place": 2, "shelf.width": 3},
    "visit/1": {"visit.remark": "NA"},
    "visit/2": {"visit.remark": "=1+1"},
}
FACTS = {
    ("staff/2", "staff.boss", "staff/1"),
    ("shelf/a%2Fb/1", "shelf.keeper", "staff/2"),
    ("visit/1", "visit.aisle+place", "shelf/a/2"),
    ("visit/2", "visit.aisle+place", "shelf/a%2Fb/1"),
    ("staff/2", "trains", "staff/1"),
}
