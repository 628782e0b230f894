"""`rules`: list them, keep them in a file, and go back to an earlier version."""

import getpass
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.output import AsJson, count, load_settings, print_json, print_table, say
from recsys_plugin.errors import InvalidInputError

if TYPE_CHECKING:
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.recommender.results import Removal
    from recsys_plugin.rules.importing import ImportPlan

Author = Annotated[str | None, typer.Option(help="Whom the history names. The default is your login name.")]

_RECENT_CHANGES = 50
_STYLES = {"+": "green", "-": "red"}

commands = typer.Typer()
rules = typer.Typer(help="List, export, import and roll back merchandising rules.", no_args_is_help=True)
commands.add_typer(rules, name="rules")


def open_database() -> Database:
    from recsys_plugin.catalog.database import Database

    return Database(load_settings())


def local_time(seconds: float | None) -> str:
    import time

    return "" if seconds is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


@rules.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show every rule, oldest first."""
    from recsys_plugin.rules.documents import rule_document
    from recsys_plugin.rules.store import list_rules

    with open_database() as database, database.read() as connection:
        stored = [rule_document(rule) for rule in list_rules(connection)]
    if as_json:
        print_json({"rules": stored})
    elif stored:
        rows = [(rule["id"], rule["version"], "on" if rule["enabled"] else "off", rule["summary"]) for rule in stored]
        print_table(("Id", "Version", "State", "What it does"), rows)
    else:
        say("There are no rules yet. Add one in the console, or with `recsys-plugin rules import FILE`.")


@rules.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="The default is standard output.")] = None,
    versions: Annotated[bool, typer.Option(help="Leave them out for a file that you will keep by hand.")] = True,
) -> None:
    """Write every rule as YAML."""
    from recsys_plugin.rules.file import write_rules
    from recsys_plugin.rules.store import list_rules

    with open_database() as database, database.read() as connection:
        stored = list_rules(connection)
    data = write_rules(stored, versions=versions).encode()
    if file is None or str(file) == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        file.write_bytes(data)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {file}: {error.strerror}.") from None
    say(f"Wrote {count(len(stored), 'rule')} to {file}.", stderr=True)


@rules.command("import")
def import_(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="YAML as `rules export` writes it; - reads a pipe.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the difference, and change nothing.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete the rules that the file lacks.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite what others have changed meanwhile.")] = False,
    author: Author = None,
    as_json: AsJson = False,
) -> None:
    """Create and update rules from a file: all of them or, if any is wrong or in conflict, none."""
    from recsys_plugin.rules.file import read_rules
    from recsys_plugin.rules.importing import carry_out, plan_import
    from recsys_plugin.rules.yaml_text import MAX_BYTES

    entries, author = read_rules(file.read(MAX_BYTES + 1)), _author(author)
    with open_database() as database, database.read() if dry_run else database.write() as connection:
        plan = plan_import(connection, entries, author, prune=prune)
        if not dry_run and (force or not plan.conflicts):
            carry_out(connection, plan, author)
    if not as_json:  # outside the transaction, since a pager may hold the output up
        _print_difference(plan)
    if not force:
        plan.refuse_conflicts()
    _print_outcome(plan, _warnings(plan), dry_run=dry_run, as_json=as_json)


@rules.command()
def history(
    rule_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Without it, all rules' last changes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first."""
    from recsys_plugin.rules.documents import change_document
    from recsys_plugin.rules.store import recent_changes, rule_history
    from recsys_plugin.rules.wording import describe

    with open_database() as database, database.read() as connection:
        changes = rule_history(connection, rule_id) if rule_id else recent_changes(connection, _RECENT_CHANGES)
    if as_json:
        print_json({"history": [change_document(change) for change in changes]})
        return
    rows = []
    for change in changes:
        rule = change.definition
        said = "Deleted." if rule is None else describe(rule) + ("" if rule.enabled else " Switched off.")
        rows.append((change.rule_id, change.version, local_time(change.created_at), change.author, said))
    print_table(("Id", "Version", "When", "Who", "What it does"), rows)


@rules.command()
def rollback(
    rule_id: Annotated[str, typer.Argument(metavar="ID")],
    version: Annotated[int, typer.Argument(help="As `rules history ID` shows it.")],
    author: Author = None,
    as_json: AsJson = False,
) -> None:
    """Save an earlier version of a rule again. This also brings a deleted rule back."""
    from recsys_plugin.rules.documents import rule_document
    from recsys_plugin.rules.store import roll_back

    with open_database() as database, database.write() as connection:
        rule = rule_document(roll_back(connection, rule_id, version, _author(author)))
    print_json(rule) if as_json else say(f"{rule_id} is now at version {rule['version']}: {rule['summary']}")


def _author(given: str | None) -> str:
    from recsys_plugin.keys import checked_name

    try:
        return checked_name(getpass.getuser() if given is None else given)
    except KeyError, OSError:  # a container's user may have no name
        raise InvalidInputError("Say who you are with --author.") from None


def _warnings(plan: ImportPlan) -> dict[str, list[Removal]]:
    from recsys_plugin.recommender import Recommender
    from recsys_plugin.recommender.drafts import warnings_of_changes

    if not any(step.after for step in plan.steps):
        return {}
    with Recommender(load_settings()) as recommender:
        return warnings_of_changes(recommender.snapshot(), {step.rule_id: step.after for step in plan.steps})


def _print_difference(plan: ImportPlan) -> None:
    for step in plan.steps:
        say(f"{step.kind} {step.rule_id}{' (in conflict)' if step.conflict else ''}", style="bold")
        for line in step.difference():
            say(f"  {line[0]} {line[1:]}" if line[0] != "@" else "    ...", style=_STYLES.get(line[0]))
        say("")


def _print_outcome(plan: ImportPlan, warnings: dict[str, list[Removal]], *, dry_run: bool, as_json: bool) -> None:
    done = {
        f"{kind}d": [step.rule_id for step in plan.steps if step.kind == kind]
        for kind in ("create", "update", "delete")
    } | {"unchanged": plan.unchanged}
    if as_json:
        differences = {step.rule_id: step.difference() for step in plan.steps}
        print_json({"dry_run": dry_run, **done, "kept": plan.kept, "differences": differences, "warnings": warnings})
        return
    for rule_id, removals in warnings.items():
        say(*(f"Warning, {rule_id}: {each.id}{': ' * bool(each.id)}{each.detail}" for each in removals), stderr=True)
    tally = ", ".join(f"{len(ids):,} {kind}" for kind, ids in done.items())
    say(f"Nothing has changed. An import would leave {tally}." if dry_run else f"Imported: {tally}.")
    if plan.kept:
        say(f"Kept {count(len(plan.kept), 'rule')} that the file lacks; --prune deletes such rules.")
