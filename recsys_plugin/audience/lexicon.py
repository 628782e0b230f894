"""The audience words of every language, shipped and the shop's own, and how text is matched against them."""

import hashlib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Gender
from recsys_plugin.errors import InvalidInputError

type Phrase = tuple[str, ...]

BREAK = "|"  # the token for punctuation that ends a run of words
MINORS = frozenset({AgeBand.BABY, AgeBand.CHILD, AgeBand.TEEN})
CACHED_VALUES = 50_000

_SHIPPED = Path(__file__).parent / "languages"
_TOKEN = re.compile(r"[^\W_]+\*?|[&/,+|]")
_PUNCTUATION = re.compile(r"[()\[\]:;!?–—]| - ")
_POSSESSIVE = re.compile(r"['’´`]s\b")
_SHORTEST_PART = 3

_TABLES = ("words", "loose", "queries", "fields")
_UNITS = ("months", "years", "centimetres", "ranges", "and_over")
_LISTS = ("ignore", "clothing", "measured", "not_ages", "plain", "joiners", *_UNITS)
_NOUN_LISTS = ("clothing", "measured", "plain")
_FACETS = (*AGE_BANDS, *GENDERS, "all_ages", "intimate", "unstated")


@dataclass(frozen=True, slots=True)
class Term:
    """What one word or phrase means."""

    age_bands: frozenset[AgeBand] = frozenset()
    gender: Gender | None = None
    all_ages: bool = False
    intimate: bool = False
    loose: bool = False  # also turns up in names and slogans, so it counts only among known words
    role: str = ""  # the list that holds a word with no audience of its own


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Phrases to find in one kind of text."""

    terms: Mapping[Phrase, Term]
    _longest: dict[str, int] = field(default_factory=dict)  # by a phrase's first token
    _tokens: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for phrase in self.terms:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))
            self._tokens.update(phrase)

    def find(self, tokens: Phrase) -> list[Term | None]:
        """The tokens' terms in order, the longest phrase first, with None for each unknown word."""
        known = tuple([part for token in tokens for part in _spellings(self, token)])
        found: list[Term | None] = []
        start = 0
        while start < len(known):
            length = min(self._longest.get(known[start], 1), len(known) - start)
            while (term := self.terms.get(known[start : start + length])) is None and length > 1:
                length -= 1
            found.append(term)
            start += length
        return found

    def spell(self, token: str) -> Phrase:
        """The token as our phrases spell it: itself, its stem, or the halves of a compound such as "Damenjacke"."""
        token = token.rstrip("*")
        if token in self._tokens:
            return (token,)
        for cut in range(min(len(token), 30), _SHORTEST_PART - 1, -1):
            head, tail = token[:cut], token[cut:]
            if f"{head}*" in self._tokens:
                return (f"{head}*",)
            first, second = self.terms.get((head,)), self.terms.get((tail,))
            if first and second and first.age_bands and (second.intimate or second.role in _NOUN_LISTS):
                return (head, tail) if len(tail) > _SHORTEST_PART else (token,)
        return (token,)


_spellings = lru_cache(maxsize=4 * CACHED_VALUES)(Vocabulary.spell)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Every word that tells who a product is for."""

    text: Vocabulary  # titles, categories and tags
    queries: Vocabulary
    fields: Vocabulary  # without accents, as slugs are written
    units: Mapping[str, str]  # "ans" is "years"; without accents
    digest: str  # changes whenever the words do


def tokenize(text: str) -> Phrase:
    """Lower-case words and separators. Accents stay, because "niña" is a girl and "Nina" is a name."""
    text = unicodedata.normalize("NFC", text).casefold().replace("ё", "е")
    return tuple(_TOKEN.findall(_PUNCTUATION.sub(BREAK, _POSSESSIVE.sub("s", text))))


def without_accents(text: str) -> str:
    """The text in lower case with its accents dropped."""
    if text.isascii():
        return text.lower()
    return "".join(char for char in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(char))


def load_lexicon(folder: Path | None = None) -> Lexicon:
    """The shipped words, then the TOML files in the shop's folder. The last meaning given to a phrase stands."""
    paths = sorted(_SHIPPED.glob("*.toml"))
    if folder is not None:
        if not folder.is_dir():
            raise InvalidInputError(f"RECSYS_LEXICON_FOLDER is {folder}, which is not a folder. Create it or unset it.")
        paths += sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".toml")
    entries = [entry for path in paths for entry in _read_entries(path)]

    text: dict[Phrase, Term] = {}
    queries: dict[Phrase, Term] = {}
    fields: dict[Phrase, Term] = {}
    units: dict[str, str] = {}
    for section, phrase, term in entries:
        bare = tuple(without_accents(token) for token in phrase)
        if section in _UNITS:
            units[" ".join(bare)] = section
            continue
        if section in ("words", "loose", "fields", "joiners"):
            fields[bare] = term
        if section != "fields":
            queries[phrase] = term
        if section not in ("fields", "queries"):
            text[phrase] = term
    meanings = [(name, phrase, sorted(t.age_bands), t.gender, t.all_ages, t.intimate) for name, phrase, t in entries]
    digest = hashlib.sha256(repr(meanings).encode()).hexdigest()[:16]
    return Lexicon(Vocabulary(text), Vocabulary(queries), Vocabulary(fields), units, digest)


def _read_entries(path: Path) -> Iterator[tuple[str, Phrase, Term]]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{path} cannot be read as TOML in UTF-8: {error}") from error
    for section, content in document.items():
        if section in _LISTS:
            yield from ((section, phrase, Term(role=section)) for phrase in _phrases(content, section, path))
        elif section in _TABLES and isinstance(content, dict):
            for meaning, phrases in content.items():
                term = _term(meaning, section, path)
                yield from ((section, phrase, term) for phrase in _phrases(phrases, meaning, path))
        else:
            raise InvalidInputError(
                f'{path}: "{section}" is neither one of the lists ({", ".join(_LISTS)}) '
                f"nor one of the tables ({', '.join(f'[{table}]' for table in _TABLES)})."
            )


def _term(meaning: str, section: str, path: Path) -> Term:
    facets = meaning.lower().split()
    if meaning in _LISTS:
        raise InvalidInputError(f'{path}: move the list "{meaning}" above the first [table].')
    if not facets or not set(facets) <= set(_FACETS):
        raise InvalidInputError(f'{path}: "{meaning}" in [{section}] is no meaning. Combine: {", ".join(_FACETS)}.')
    genders = [gender for gender in GENDERS if gender in facets]
    return Term(
        age_bands=frozenset(band for band in AGE_BANDS if band in facets),
        gender=Gender.UNISEX if len(genders) > 1 else next(iter(genders), None),
        all_ages="all_ages" in facets,
        intimate="intimate" in facets,
        loose=section == "loose",
    )


def _phrases(content: object, key: str, path: Path) -> list[Phrase]:
    if not isinstance(content, list) or not all(isinstance(text, str) and tokenize(text) for text in content):
        raise InvalidInputError(f'{path}: "{key}" must be a list of words or phrases, such as ["one", "two words"].')
    return [tokenize(text) for text in content]
