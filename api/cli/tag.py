"""`tag`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.cli.output import EXIT_REFUSED, AsJson, load_settings, print_json, print_table, say
from recsys_plugin.errors import InvalidInputError, PhotoError

if TYPE_CHECKING:
    from recsys_plugin.vision.people import PeopleModel

commands = typer.Typer()


@commands.command()
def tag(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO…")],
    draw: Annotated[bool, typer.Option("--draw", help="Save each photo with its boxes, as NAME.tagged.jpg.")] = False,
    out: Annotated[Path, typer.Option(help="The folder that --draw saves to.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Print the age, age band and gender of each person in some photos."""
    from recsys_plugin.vision.models import Models

    models = Models(load_settings())
    model = models.people(models.encoder())
    if model.notice:
        say(model.notice, style="yellow", stderr=True)
    results: list[dict[str, Any]] = []
    names: set[str] = set()
    for photo in photos:
        name = photo.stem if photo.stem not in names else f"{photo.stem}-{len(results) + 1}"
        names.add(name)
        results.append(result := tag_photo(model, photo, out / f"{name}.tagged.jpg" if draw else None))
        if "error" in result:
            say(f"Error: {photo}: {result['error']}", style="red", stderr=True)
        elif not as_json:
            print_people(result)
    if as_json:
        print_json(results)
    if any("error" in result for result in results):
        raise typer.Exit(EXIT_REFUSED)


def tag_photo(model: PeopleModel, path: Path, drawing: Path | None) -> dict[str, Any]:
    from indexing.fetching.locations import read_local
    from recsys_plugin.vision.drawing import draw_people
    from recsys_plugin.vision.photos import decode_photo

    result: dict[str, Any] = {"photo": str(path), "model": model.name, "people": []}
    try:
        photo = decode_photo(read_local(path))
    except PhotoError as error:
        return result | {"error": str(error)}
    people = model.read(photo)
    result["people"] = [
        {**asdict(person), "age": round(person.age, 1), "age_band": person.age_band, "gender": person.gender}
        for person in people
    ]
    if drawing:
        try:
            drawing.parent.mkdir(parents=True, exist_ok=True)
            draw_people(photo, people).save(drawing, quality=90)
        except OSError as error:
            raise InvalidInputError(f"Cannot save {drawing}: {error.strerror}. Choose another --out.") from None
        result["drawing"] = str(drawing)
    return result


def print_people(result: dict[str, Any]) -> None:
    title = f"{result['photo']} (read by {result['model']})"
    rows = [
        (number, f"{person['age']:.0f}", person["age_band"], person["gender"], person["box"] or "whole photo")
        for number, person in enumerate(result["people"], 1)
    ]
    if rows:
        print_table(("Person", "Age", "Band", "Gender", "Box"), rows, title)
    else:
        say(f"{title}: nobody found.")
    if "drawing" in result:
        say(f"Saved {result['drawing']}")
