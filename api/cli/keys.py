"""`keys`: who may call the API, and for what."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.cli.output import AsJson, print_json, print_table, say
from api.cli.rules import local_time, open_database

if TYPE_CHECKING:
    from recsys_plugin.keys import Key

commands = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Its holder, whom the history of rules and overrides will name.")],
    scope: Annotated[str, typer.Option(help="storefront, server, ingest, merchandiser, monitor or admin.")],
    origin: Annotated[
        list[str] | None, typer.Option(help="A site whose pages may use a storefront key; repeat for more.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it. Only its hash is kept, so it cannot be shown again."""
    from recsys_plugin.keys import Scope, create_key

    with open_database() as database, database.write() as connection:
        key, secret = create_key(connection, name, scope, origin or ())
    if as_json:
        print_json(_document(key) | {"key": secret})
        return
    say(f"Created the {key.scope} key {key.id} for {key.name}. Copy it now; it cannot be shown again.", stderr=True)
    if key.scope is Scope.STOREFRONT and not key.origins:
        say("Pages on any site can use it. --origin https://shop.example makes one for your own.", stderr=True)
    print(secret)


@keys.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show every key, revoked ones too."""
    from recsys_plugin.keys import list_keys

    with open_database() as database, database.read() as connection:
        stored = list_keys(connection)
    if as_json:
        print_json({"keys": [_document(key) for key in stored]})
    elif stored:
        rows = [
            (key.id, key.name, key.scope, " ".join(key.origins), local_time(key.created_at), local_time(key.revoked_at))
            for key in stored
        ]
        print_table(("Id", "Name", "Scope", "Origins", "Created", "Revoked"), rows)
    else:
        say("There are no keys yet. Make one with `recsys-plugin keys create NAME --scope SCOPE`.")


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it, or the key itself.")],
    as_json: AsJson = False,
) -> None:
    """End a key for good, on every replica."""
    from recsys_plugin.keys import revoke_key

    with open_database() as database, database.write() as connection:
        key = revoke_key(connection, key_id)
    print_json(_document(key)) if as_json else say(f"Revoked the {key.scope} key {key.id} of {key.name}.")


def _document(key: Key) -> dict[str, Any]:
    return {name: getattr(key, name) for name in ("id", "name", "scope", "origins", "created_at", "revoked_at")}
