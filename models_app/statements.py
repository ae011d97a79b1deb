"""SQL statements that are compiled once per process, for the requests that every participant repeats.

The ORM spends about ten times as long on building a simple statement as the database on running it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from inspect import signature
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.base import ModelState
lazy import psycopg


def open_prepared_cursor(connection: Any) -> Any:
    """On PostgreSQL, bind on the server, which then plans a repeated statement once per connection."""
    cursor = connection.cursor()
    if connection.vendor == "postgresql":
        cursor.cursor = psycopg.Cursor(connection.connection)
    return cursor


class Parameter(Expression):
    """A placeholder for the positional argument `index` of a `Select`."""

    def __init__(self, index: int) -> None:
        super().__init__(output_field=Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", (self,)


class Select:
    """Calling it returns `build_query(*arguments).values_list(*fields)`, for integer or string arguments.

    `build_query` runs once, on placeholders. `lock` is PostgreSQL's row lock mode for the query's own table.
    """

    def __init__(self, build_query: Callable[..., QuerySet[Any]], *fields: str, lock: str = "") -> None:
        self.build_query, self.fields, self.lock = build_query, fields, lock

    def __call__(self, *arguments: int | str) -> list[list[Any]]:
        sql, parameters, converters = self._compiled
        connection = connections[DEFAULT_DB_ALIAS]
        values = [arguments[value.index] if type(value) is Parameter else value for value in parameters]
        with open_prepared_cursor(connection) as cursor:
            cursor.execute(sql, values)
            rows = list(map(list, cursor.fetchall()))
        for index, convert, column in converters:
            for row in rows:
                row[index] = convert(row[index], column, connection)
        return rows

    @cached_property
    def _compiled(self) -> tuple[str, Sequence[Any], list[Any]]:
        connection, queryset = connections[DEFAULT_DB_ALIAS], _build_with_placeholders(self.build_query)
        compiler = queryset.values_list(*self.fields).query.get_compiler(connection=connection)
        sql, parameters = compiler.as_sql()
        if self.lock and connection.features.has_select_for_update:
            sql += f" FOR {self.lock} OF {_quote(queryset.model._meta.db_table)}"
        converters = compiler.get_converters([column for column, *_ in compiler.select]).items()
        steps = [(index, step, column) for index, (chain, column) in converters for step in chain]
        return sql, parameters, steps


class SelectObjects[T: Model]:
    """A `Select` that returns model instances, as `select_related(...).only(*fields)` would.

    A field may follow non-null foreign keys. "*" stands for all fields of a model, as in "study__*".
    """

    def __init__(self, build_query: Callable[..., QuerySet[T]], *fields: str, lock: str = "") -> None:
        self.build_query, self.fields, self.lock = build_query, fields, lock

    def __call__(self, *arguments: int | str) -> list[T]:
        select, layout = self._compiled
        results = []
        for row in select(*arguments):
            instances: dict[tuple[str, ...], Any] = {}
            for path, model, foreign_key, names, columns in layout:
                instances[path] = _restore_instance(model, names, row[columns])
                if foreign_key:
                    foreign_key.set_cached_value(instances[path[:-1]], instances[path])
            results.append(instances[()])
        return results

    def first(self, *arguments: int | str) -> T | None:
        return next(iter(self(*arguments)), None)

    @cached_property
    def _compiled(self) -> tuple[Select, list[Any]]:
        names_by_path = defaultdict[tuple[str, ...], set[str]](set)  # a path precedes its extensions
        for field in self.fields:
            parts = field.split("__")
            for depth, name in enumerate(parts):
                names_by_path[*parts[:depth]] |= {"id", name}
        models: dict[tuple[str, ...], Any] = {(): _build_with_placeholders(self.build_query).model}
        lookups: list[str] = []
        layout = []
        for path, names in names_by_path.items():
            foreign_key = path and models[path[:-1]]._meta.get_field(path[-1])
            model = models[path] = foreign_key.related_model if foreign_key else models[()]
            attnames = [
                field.attname
                for field in model._meta.concrete_fields
                if names & {field.name, field.attname, "*"}
            ]
            columns = slice(len(lookups), len(lookups) + len(attnames))
            layout.append((path, model, foreign_key, attnames, columns))
            lookups += ["__".join([*path, name]) for name in attnames]
        return Select(self.build_query, *lookups, lock=self.lock), layout


def insert_row(instance: Model) -> None:
    """Insert `instance` and set its primary key, without calling `save` or sending signals."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _compile_insert(type(instance))
    values = [field.get_db_prep_save(field.pre_save(instance, True), connection) for field in fields]
    with open_prepared_cursor(connection) as cursor:
        cursor.execute(sql, values)
        [(instance.pk,)] = cursor.fetchall()
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def update_row(
    instance: Model, changes: Mapping[str, Any], increments: Mapping[str, int] = {}, **conditions: Any
) -> bool:
    """Update the row of `instance`, but not `instance` itself. Return False unless it meets `conditions`."""
    connection, conditions = connections[DEFAULT_DB_ALIAS], conditions | {"id": instance.pk}
    sql, fields = _compile_update(type(instance), tuple(changes), tuple(increments), tuple(conditions))
    pairs = zip(fields, [*changes.values(), *increments.values(), *conditions.values()], strict=True)
    with open_prepared_cursor(connection) as cursor:
        cursor.execute(sql, [field.get_db_prep_save(value, connection) for field, value in pairs])
        return bool(cursor.rowcount)


def save_fields(instance: Model, *names: str) -> None:
    """The compiled equivalent of `instance.save(update_fields=names)`."""
    update_row(instance, {name: getattr(instance, name) for name in names})


@cache
def _compile_insert(model: Any) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns, values = ", ".join(_quote(field.column) for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {_quote(model._meta.db_table)} ({columns}) VALUES ({values}) RETURNING id", fields


@cache
def _compile_update(
    model: Any, changes: tuple[str, ...], increments: tuple[str, ...], conditions: tuple[str, ...]
) -> tuple[str, list[Any]]:
    fields = [model._meta.get_field(name) for name in (*changes, *increments, *conditions)]
    columns = dict(zip((*changes, *increments, *conditions), (_quote(f.column) for f in fields), strict=True))
    assignments = [f"{columns[name]} = %s" for name in changes]
    assignments += [f"{columns[name]} = {columns[name]} + %s" for name in increments]
    where = " AND ".join(f"{columns[name]} = %s" for name in conditions)
    return f"UPDATE {_quote(model._meta.db_table)} SET {', '.join(assignments)} WHERE {where}", fields


def _restore_instance(model: Any, attnames: Sequence[str], values: Sequence[Any]) -> Any:
    """Create the instance as unpickling does, because `__init__` loops over the deferred fields too."""
    instance, state = model.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(instance).update(zip(attnames, values, strict=True), _state=state)
    return instance


def _build_with_placeholders(build_query: Callable[..., QuerySet[Any]]) -> QuerySet[Any]:
    return build_query(*map(Parameter, range(len(signature(build_query).parameters))))


def _quote(name: str) -> str:
    return connections[DEFAULT_DB_ALIAS].ops.quote_name(name)
