"""Text in an observation."""

import unicodedata

import numpy as np
import pytest
from msgspec.structs import replace
from with_arguments import COLOURS, SHAPES, dials

from subgoal import Task
from subgoal.analysis.discovery.reader import Reader
from subgoal.runs.folder import spec_difference
from subgoal.tasks.converting import Misfit, converter_for
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.words import SPARE_WORDS, words_of


@pytest.fixture(scope="module")
def spec():
    return infer_spec(dials()).spec


def read(spec, text):
    converter = converter_for(spec.parts[-1])
    return converter.read([converter.pick({"order": text})])[0].tolist()


def test_text_splits_into_words_and_marks():
    assert "|".join(words_of("Go to\tthe RED door,then 12b!")) == "go|to|the|red|door|,|then|12b|!"
    assert words_of(unicodedata.normalize("NFD", "Café")) == ["café"]
    assert words_of("拿红球 ok") == ["拿", "红", "球", "ok"]


def test_the_vocabulary_has_every_word_that_resets_show(spec):
    assert spec.parts[-1].words == tuple(sorted([".", "a", "show", *COLOURS, *SHAPES]))


def test_babyai_shows_its_whole_vocabulary():
    part = infer_spec(Task("minigrid:BabyAI-GoToLocal-v0")).spec.parts[-1]
    assert " ".join(part.words) == "a ball blue box go green grey key purple red the to yellow"


def test_words_keep_their_order_and_the_rest_is_blank(spec):
    number = {word: 1 + SPARE_WORDS + n for n, word in enumerate(spec.parts[-1].words)}
    assert read(spec, "Cube  red") == [number["cube"], number["red"], 0, 0, 0, 0, 0]


def test_an_unseen_word_is_reported_and_takes_a_spare_number(spec):
    with pytest.warns(UserWarning, match=r"\['order'\] has the word 'pink'"):
        first, second, again, *_ = read(spec, "pink red PINK")
    assert 0 < first == again <= SPARE_WORDS < second


def test_a_text_that_is_too_long_is_reported(spec):
    with pytest.warns(UserWarning, match="Only the first 7 are read"):
        assert np.all(read(spec, "red " * 50))


def test_what_is_not_text_is_refused(spec):
    with pytest.raises(Misfit, match="is None, and it has to be text"):
        read(spec, None)


def test_a_run_that_ignored_a_text_still_fits_its_task(spec):
    older = replace(spec, parts=spec.parts[:-1], ignored=("observation['order']",))
    assert spec_difference(older, spec) is None


def test_discovery_reads_the_arrays_beside_a_text(spec):
    reader = Reader(spec, *dials().make_env().reset(seed=0))
    assert [part.path for part in reader.parts] == [("dials",)]
