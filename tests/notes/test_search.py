import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kgtool.notes.search import Index, Scratch, build, search
from kgtool.notes.trigrams import read


def chars(text):
    return np.array([ord(character) for character in text], np.uint16)


def index_of(terms, threshold):
    joined, offsets = chars("".join(terms)), np.cumsum([0, *map(len, terms)])
    return Index(joined, offsets, *build(joined, offsets, threshold))


def searched(index, query, threshold):
    scratch = Scratch.of(index)
    count = search(index, scratch, read(scratch.query, chars(query), 0, len(query)), threshold)
    return sorted(zip(scratch.found[:count].tolist(), scratch.similarity[:count], strict=True))


def brute_force(terms, query, threshold):
    x, *sets = ({text[i : i + 3] for i in range(len(text) - 2)} for text in [query, *terms])
    scores = [len(x & y) / len(x | y) for y in sets]
    return [(term, score) for term, score in enumerate(scores) if score >= threshold]


@st.composite
def near_copies(draw):
    """A query, and terms that a few edits separate from it."""
    letters = st.sampled_from(draw(st.sampled_from(["ab", "abc ", "abcdefghij é耳\uffff"])))
    query = draw(st.text(letters, min_size=3, max_size=80))
    edit = st.tuples(st.integers(0, len(query)), st.integers(0, 4), st.text(letters, max_size=4))
    terms = []
    for edits in draw(st.lists(st.lists(edit, max_size=3), min_size=1, max_size=25)):
        term = query
        for at, cut, insert in edits:
            term = term[:at] + insert + term[at + cut :]
        terms.append(term)
    return query, terms


@settings(derandomize=True, deadline=None, max_examples=250)
@given(near_copies(), st.integers(50, 100))
def test_search_equals_brute_force(case, percent):
    (query, terms), threshold = case, percent / 100
    found = searched(index_of(terms, threshold), query, threshold)
    assert found == brute_force(terms, query, threshold)


def test_every_pair_of_sizes_at_the_threshold():
    prefixes = ["".join(chr(0x4E00 + i) for i in range(size)) for size in range(3, 110)]
    for threshold in (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0):
        index = index_of(prefixes, threshold)
        for query in prefixes:
            assert searched(index, query, threshold) == brute_force(prefixes, query, threshold)
