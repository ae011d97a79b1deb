"""Compiled statements agree with the ORM."""

from django.forms import model_to_dict

from models_app.models import Pair, Problem
from models_app.statements import Select, SelectObjects, insert_row, update_row

TEXT = "100% 'quoted' %s"


def test_compiled_statements_match_orm(dataset, django_assert_num_queries):
    insert_row(problem := Problem(dataset=dataset, target=TEXT, classes=["é", None], keep_leaks=True))
    insert_row(pair := Pair(problem=problem, rank=1, x="a", y="b", score=0.1))
    assert not update_row(pair, {"x": "c"}, rank=2)
    assert update_row(pair, {"conditions": [{"a": 1}]}, {"rank": 2}, rank=1)
    pair.refresh_from_db()
    assert (pair.x, pair.conditions, pair.rank, pair.sample) == ("a", [{"a": 1}], 3, None)

    def filter_pairs(target, rank):
        return Pair.objects.filter(rank=rank, problem__target=target, x="a")

    fields = ("conditions", "problem__classes", "problem__keep_leaks", "problem__dataset__created_at")
    expected = [[[{"a": 1}], ["é", None], True, dataset.created_at]]
    assert (Select(filter_pairs, *fields)(TEXT, 3), Select(filter_pairs, "pk")(TEXT, 4)) == (expected, [])
    with django_assert_num_queries(1):
        (loaded,) = SelectObjects(filter_pairs, "*", "problem__classes")(TEXT, 3)
        assert (model_to_dict(loaded), loaded.problem.classes) == (model_to_dict(pair), problem.classes)
    assert loaded.problem.target == TEXT  # deferred
