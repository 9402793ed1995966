"""The unit of page layout."""

from dataclasses import dataclass

from app.drawing.picture import Picture


@dataclass(frozen=True)
class Piece:
    """A strip as wide as the text, which is never split across pages."""

    picture: Picture
    space: float = 0.0  # above it, except at the top of a page
    keep: bool = False  # on the same page as the next piece
    heading: Picture | None = None  # repeated above it if it opens a page


def height_of(pieces: list[Piece]) -> float:
    return sum(piece.space + piece.picture.height for piece in pieces)


def run_of(pictures: list[Picture], space: float, heading: Picture | None = None) -> list[Piece]:
    """Lines or rows that may be parted, but not so as to leave the first or the last alone on a page."""
    last = len(pictures) - 1
    return [
        Piece(picture, 0.0 if place else space, place in (0, last - 1) and place != last, heading)
        for place, picture in enumerate(pictures)
    ]


def paginate(pieces: list[Piece], height: float) -> list[Picture]:
    pages = [Picture()]
    for group in kept_together(pieces):
        if pages[-1].height + height_of(group) > height >= height_of(group) and pages[-1].height:
            pages.append(Picture())
        for piece in group:
            if pages[-1].height + piece.space + piece.picture.height > height and pages[-1].height:
                pages.append(Picture())
            _add(pages[-1], piece, height)
    return pages


def _add(page: Picture, piece: Piece, height: float) -> None:
    if page.height:
        page.height += piece.space
    elif piece.heading:
        heading = piece.heading.within(piece.heading.width, height / 3)
        page.place(heading, 0, 0)
        page.height = heading.height
    picture = piece.picture.within(max(piece.picture.width, 1), height - page.height)
    page.place(picture, 0, page.height)
    page.height += picture.height
    page.width = max(page.width, picture.width)


def kept_together(pieces: list[Piece]) -> list[list[Piece]]:
    groups: list[list[Piece]] = []
    for piece in pieces:
        if groups and groups[-1][-1].keep:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups
