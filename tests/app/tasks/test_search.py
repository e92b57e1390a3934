import pytest

from morpho_app.tasks import list_task_ids, load_all_tasks
from morpho_app.tasks.questions import QUESTIONS
from morpho_app.tasks.search import search_tasks


def test_every_task_answers_one_question():
    listed_ids = [task_id for task_ids in QUESTIONS.values() for task_id in task_ids]
    assert sorted(listed_ids) == sorted(list_task_ids())


def test_title_finds_its_task_first():
    for task in load_all_tasks():
        assert search_tasks(task.title)[0] == task.id


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [
        ("Procrustes ANOVA", "linear_model"),
        ("lda", "cva"),
        ("Auto3DGM", "align"),
        ("Analysis I", "error_by_species"),
        ("Analysis II", "error_by_reference_size"),
        ("pca", "pca"),
        ("principal comp", "pca"),
        ("generalized procrustes", "gpa"),
        ("procD.lm", "linear_model"),
        ("alometry", "allometry"),
    ],
)
def test_synonym_finds_its_task_first(query, expected_id):
    assert search_tasks(query)[0] == expected_id


@pytest.mark.parametrize("query", ["", "([*", "qqqq"])
def test_meaningless_query_finds_nothing(query):
    assert search_tasks(query) == []
