"""The little that matching knows of words before it sees any data. It is English, and all else works without it."""

import re
from enum import IntEnum


class Marker(IntEnum):
    """A kind of word that tells the members of a family apart, such as sizes of a product or kings of one name."""

    NONE = 0
    NUMBER = 1
    CODE = 2  # letters and digits
    SIZE = 3
    COLOUR = 4
    NUMERAL = 5
    SIDE = 6


_MARKER_WORDS = {
    Marker.SIZE: "xxs xs s m l xl xxl xxxl small medium large mini maxi",
    Marker.COLOUR: "black white red green blue yellow orange purple pink brown grey gray silver gold beige navy",
    Marker.NUMERAL: "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi first second third fourth jr sr",
    Marker.SIDE: "north south east west northern southern eastern western left right upper lower mens womens",
}
_MARKERS = {word: marker for marker, words in _MARKER_WORDS.items() for word in words.split()}
_DIGIT = re.compile(r"\d")
_SMALL_LETTER = re.compile(r"[a-wyz]")  # not the x of 4x40

# Each given name, with its short forms. Those that merely start it, as Chris starts Christopher, need no entry.
_GIVEN_NAMES = """
    abigail abby gail, adam, ahmed, albert bert bertie, alexander sandy sasha xander, alexandra sandra sasha lexi,
    alfred alfie fred, ali, alice, amanda mandy, amelia millie, amy, andrew andy drew, angela angie,
    ann anne annie nancy, anna, anthony tony, antonio toni, archibald archie, arthur, barbara babs barbie,
    benjamin benny, brian, carlos, caroline carrie, catherine cathy kate katie kitty, charles charlie chuck,
    charlotte lottie charlie, chloe, christina tina, christopher kit, daniel danny, david dave davy,
    deborah debbie, dennis, dorothy dot dolly dottie, edward eddie ned ted teddy, eleanor ellie nell nora, elena,
    elizabeth bess beth betsy betty libby lisa liz lizzie, emily, emma, eric, eugene gene, fatima, florence flo,
    frances fanny, francis frank, frederick freddie, george, gerald gerry jerry, grace, hannah, hans, harold hal harry,
    helen nell, henry hal hank harry, isabella bella izzy, ivan, jacob jake, james jamie jim jimmy, jane, jean,
    jennifer jenny, jessica jessie, john jack johnny, jose pepe, joseph joe joey, juan, judith judy, julia, karen,
    katherine kate kathy katie kitty, kenneth kenny, kevin, laura, lawrence larry, leonard len lenny, linda, louis,
    lucy, luis, margaret maggie meg peg peggy, maria, marie, mark, martin marty, mary molly polly, matthew,
    michael mick mickey mike, mohammed, nicholas nick nicky, oliver ollie, olivia, patricia patty tricia trish,
    patrick paddy, paul, peter, philip pip, pierre, rachel, rebecca becky, richard dick rick ricky,
    robert bob bobby robbie, ronald ronnie, ruth, samuel sammy, sarah sally, simon, sofia, sophie, stephen steve,
    steven, susan sue susie, terence terry, theodore ted teddy, theresa tess terry, thomas tom tommy,
    timothy timmy, victoria vicky, virginia ginny, walter wally, william bill billy liam willie
"""
_FORMS_OF_NAMES = [entry.split() for entry in _GIVEN_NAMES.split(",")]
GIVEN_NAMES = frozenset(form for forms in _FORMS_OF_NAMES for form in forms)
FORMS_OF_ONE_NAME = frozenset((one, other) for forms in _FORMS_OF_NAMES for one in forms for other in forms)

GIVEN_NAME_HEADING = re.compile(r"(first|given|fore|christian|vor)[\W_]*name|^fname|^(first|pr[eé]nom)$", re.IGNORECASE)


def marker_of(word: str) -> Marker:
    """The kind of a normalised word."""
    if word.isalpha() or not _DIGIT.search(word):
        return _MARKERS.get(word, Marker.NONE)
    return Marker.CODE if _SMALL_LETTER.search(word) or (len(word) > 4 and word.isdigit()) else Marker.NUMBER
