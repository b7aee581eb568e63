"""`subgoal list`"""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import typer

from subgoal.cli.options import JsonOption
from subgoal.cli.output import print_json, print_table
from subgoal.errors import unknown
from subgoal.settings.parsing import (
    Declared,
    declared,
    description_of,
    flatten,
    read_toml,
    stored_form,
)
from subgoal.settings.presets import AGENTS
from subgoal.studies.design import experiment_titles, experiments
from subgoal.tasks.builtin.catalogue import TASKS
from subgoal.tasks.lookup import names_a_file

Listing = dict[str, list[dict[str, Any]]]


def list_names(
    name: Annotated[str | None, typer.Argument(help="Show the settings of this one.")] = None,
    json: JsonOption = False,
) -> None:
    """List the tasks, agents and experiments, or the settings of one."""
    listing = _catalogue() if name is None else _settings_of(name)
    if json:
        print_json(listing)
        return
    for rows in filter(None, listing.values()):
        print_table(list(rows[0]), ([_show(cell) for cell in row.values()] for row in rows))
        print()
    if name is None:
        print("`subgoal list NAME` shows the settings of one.")


def _catalogue() -> Listing:
    tasks = [
        {
            "task": name,
            "summary": entry.summary,
            "budget": f"{entry.steps:,} steps" if entry.steps else f"{entry.episodes:,} episodes",
            "settings": ", ".join(entry.settings.__struct_fields__),
        }
        for name, entry in TASKS.items()
    ]
    agents = [{"agent": name, "summary": preset.summary} for name, preset in AGENTS.items()]
    published = [{"experiment": n, "summary": title} for n, title in experiment_titles().items()]
    return {"tasks": tasks, "agents": agents, "experiments": published}


def _settings_of(name: str) -> Listing:
    if name in TASKS:
        known = {f"task.{key}": each for key, each in declared(TASKS[name].settings).items()}
        return {"settings": _rows({key: known[key].default for key in known}, known)}
    if name in experiments():
        return _experiment(name)
    if name not in AGENTS and not names_a_file(name):
        raise unknown("task, agent or experiment", name, [*TASKS, *AGENTS, *experiments()])
    # Learners hold their own settings, so these import JAX, which the catalogue can do without.
    from subgoal.agents.resolution import as_tables, find_agent, layers_of
    from subgoal.agents.settings import build_settings, override

    lineage = find_agent(name).lineage
    settings = build_settings(override({}, *layers_of(lineage)))
    adapted = [
        {"when": trait, "setting": key, "value": stored_form(key, value)}
        for agent in lineage
        for trait, changes in agent.when.items()
        for key, value in override({}, changes).items()
    ]
    return {
        "settings": _rows(flatten(as_tables(settings)), settings.declarations),
        "adapted": adapted,
    }


def _experiment(name: str) -> Listing:
    design = flatten(read_toml(experiments()[name]))
    claims = [{"claim": claim["claim"]} for claim in design.pop("claims", [])]
    scoped = [
        {"table": key, "where": when.get("where", {}), "setting": setting, "value": value}
        for key in ("when", "full.when")
        for when in design.pop(key, [])
        for setting, value in flatten(when).items()
        if not setting.startswith("where.")
    ]
    settings = [{"setting": key, "value": value} for key, value in design.items()]
    return {"settings": settings, "scoped": scoped, "claims": claims}


def _rows(values: Mapping[str, Any], known: Declared) -> list[dict[str, Any]]:
    return [
        {"setting": key, "value": value, "meaning": description_of(known[key].annotation)}
        for key, value in values.items()
    ]


def _show(value: object) -> str:
    """As it would be typed after `--set KEY=`."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
