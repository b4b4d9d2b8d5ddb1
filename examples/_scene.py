"""The scene and the pictures that the pygfx examples share."""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pygfx as gfx
from PIL import Image, ImageDraw, ImageFont

Picture = np.ndarray[Any, Any]

_PAPER, _INK = "#10131a", "#e6e9ef"
_MARGIN, _TITLE_HEIGHT = 12, 36


def avenue(*, indoors: bool = False) -> tuple[gfx.Scene, gfx.PerspectiveCamera, list[gfx.Light]]:
    """A knot between two rows of columns that lead into the distance."""
    parts = [
        (gfx.box_geometry(9, 0.2, 20), "#66728c", (0, -0.1, -5)),
        (gfx.torus_knot_geometry(0.95, 0.25, 160, 20), "#ff9440", (0, 1.75, 0.6)),
    ]
    column, ball = gfx.box_geometry(0.6, 2.6, 0.6), gfx.sphere_geometry(0.45)
    for x, z in itertools.product((-3, 3), range(0, -15, -3)):
        parts += [(column, "#d5dbe8", (x, 1.3, z)), (ball, "#35c4c0", (x, 3.03, z))]
    if indoors:
        parts.append((gfx.box_geometry(60, 60, 1), "#8fa3cc", (0, 0, -16)))
    scene = gfx.Scene().add(_one_mesh(parts))

    sun, sky = gfx.DirectionalLight("#fff1de", 2.6), gfx.AmbientLight("#b4c8ff", 0.35)
    sun.local.position = 5, 8, 7
    scene.add(sun, sky, gfx.Background.from_color("#33415f", "#141a2a"))

    camera = gfx.PerspectiveCamera(48, depth_range=(0.5, 100))
    camera.local.position = 1.0, 3.1, 6.6
    camera.look_at((0, 1.6, 0))
    return scene, camera, [sun, sky]


def _one_mesh(parts: Sequence[tuple[gfx.Geometry, str, Sequence[float]]]) -> gfx.Mesh:
    """Of coloured, placed shapes. pygfx takes a while to prepare each mesh."""
    positions, normals, colours, indices, vertices = [], [], [], [], 0
    for shape, colour, place in parts:
        positions.append(shape.positions.data + np.array(place, np.float32))
        normals.append(shape.normals.data)
        colours.append(
            np.full((shape.positions.nitems, 3), gfx.Color(colour).to_physical(), np.float32)
        )
        indices.append(shape.indices.data.reshape(-1, 3).astype(np.uint32) + vertices)
        vertices += shape.positions.nitems
    geometry = gfx.Geometry(
        positions=np.vstack(positions),
        normals=np.vstack(normals),
        colors=np.vstack(colours),
        indices=np.vstack(indices),
    )
    return gfx.Mesh(geometry, gfx.MeshPhongMaterial(color_mode="vertex", shininess=60))


def distance(depth: Any, camera: gfx.PerspectiveCamera) -> Any:
    """From the depth buffer's 0..1 to the distance along the camera's axis."""
    near, far = camera.depth_range
    return near * far / (far - depth * (far - near))


def save(name: str, pictures: dict[str, Picture]) -> None:
    """Puts titled pictures side by side."""
    height, width = next(iter(pictures.values())).shape[:2]
    step = width + _MARGIN
    sheet = Image.new(
        "RGB", (len(pictures) * step + _MARGIN, _TITLE_HEIGHT + height + _MARGIN), _PAPER
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    for place, (title, picture) in enumerate(pictures.items()):
        left = _MARGIN + place * step
        sheet.paste(Image.fromarray(picture[..., :3]), (left, _TITLE_HEIGHT))
        pen.text((left, _TITLE_HEIGHT / 2), title, _INK, font, anchor="lm")
    write(name, np.asarray(sheet))


def write(name: str, picture: Picture) -> None:
    """Into the folder that the command line names."""
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture[..., :3]).save(folder / name, optimize=True)
    print(f"wrote {folder / name}")
