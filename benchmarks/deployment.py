"""`scan` and `attack` against a deployment: timm's own transform and a plain float32 model.

    python benchmarks/deployment.py ../shared/data

Nothing of eigentilt's is imported: it runs as a command. Finished files are kept under --out, so an
interrupted run resumes.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

import timm
import torch
from photos import parse_photos, print_head, print_row
from PIL import Image, ImageDraw, ImageOps
from torch.nn import functional
from torchvision.transforms import functional as transforms

# The budget in levels, and the steps. With None, the attack stops as soon as the saved file is a success.
FULL_SIZE = {"pgd-2": (2, 10), "pgd-8": (8, 10), "first-success": (2, None)}
METHODS = ("deepfool", "cw", "jsma", "fgsm", "pgd")


def add_options(parser):
    parser.add_argument("--out", type=Path, default=Path("build/deployment"))
    parser.add_argument("--attack", type=int, default=60, help="how many photographs to attack at full size")
    parser.add_argument("--files", type=int, default=24, help="how many to give to eigentilt attack")


class Deployment:
    def __init__(self, name):
        self.model = timm.create_model(name, pretrained=True).eval().requires_grad_(False)
        self.transform = timm.data.create_transform(**timm.data.resolve_model_data_config(self.model))

    def label(self, picture):
        return int(self.model(self.transform(picture.convert("RGB"))[None]).argmax())

    def attacked(self, picture, levels, steps):
        """PGD on the file's own pixels, through the same transform on tensors. None if it fails."""
        clean, label = transforms.to_tensor(picture), self.label(picture)
        image = clean.clone()
        for _ in range(steps or 10):
            logits = self.model(self.transform(image.requires_grad_())[None])
            (gradient,) = torch.autograd.grad(functional.cross_entropy(logits, torch.tensor([label])), image)
            step = max(levels // 4, 1) / 255 * gradient.sign()
            image = (image.detach() + step).clamp(clean - levels / 255, clean + levels / 255).clamp(0, 1)
            result = transforms.to_pil_image((image * 255).round().byte())
            if steps is None and self.label(result) != label:
                break
        return result if self.label(result) != label else None


def of_another_size(path):
    """From 240 to 1,200 pixels on the shorter side, and from square to 16:9 either way."""
    draw = random.Random(path.name)
    shorter = round(240 * 5 ** draw.random())
    size = [shorter, round(shorter * draw.uniform(1, 16 / 9))]
    draw.shuffle(size)
    return ImageOps.fit(Image.open(path).convert("RGB"), size, Image.Resampling.LANCZOS)


def tagged(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def with_clear_corner(picture, radius):
    mask = Image.new("L", picture.size)
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, *picture.size), radius, fill=255)
    (picture := picture.copy()).putalpha(mask)
    return picture


def behind_transparency(picture):
    """A viewer shows half of it as white, and timm's loader all of it."""
    mask = Image.new("L", picture.size, 255)
    mask.paste(0, (0, 0, picture.width // 2, picture.height))
    (picture := picture.copy()).putalpha(mask)
    return picture


def eigentilt(result, *arguments):
    if not result.exists():
        command = [sys.executable, "-m", "eigentilt", *map(str, arguments), "--json"]
        result.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [json.loads(line) for line in result.read_text().splitlines()]


def write_files(deployment, options):
    def save(kind, name, picture, **settings):
        (options.out / kind).mkdir(parents=True, exist_ok=True)
        picture.save(options.out / kind / name, quality=92, compress_level=1, **settings)

    for place, path in enumerate(options.paths):
        if (done := options.out / "done" / path.name).exists():
            continue
        picture, png = of_another_size(path), f"{path.stem}.png"
        save("clean", path.name, picture)
        save("clean, on its side with a tag", path.name, picture.rotate(90, expand=True), exif=tagged(6))
        save("clean, upside down with a tag", path.name, picture.rotate(180), exif=tagged(3))
        save("clean, with transparent corners", png, with_clear_corner(picture, min(picture.size) // 2))
        for kind, settings in FULL_SIZE.items() if place < options.attack else ():
            if attacked := deployment.attacked(picture, *settings):
                save(kind, png, attacked)
                if kind != "pgd-8":
                    save(f"{kind}, given a tag", png, attacked, exif=tagged(6))
                    save(f"{kind}, half transparent", png, behind_transparency(attacked))
        done.parent.mkdir(exist_ok=True)
        done.touch()


def main():
    options = parse_photos(__doc__, 200, add_options)
    deployment, out = Deployment(options.model), options.out
    write_files(deployment, options)

    print_head("Files", "Flagged", "Labels that are the deployment's")
    for folder in sorted(each for each in out.iterdir() if each.name.startswith(("clean", *FULL_SIZE))):
        verdicts = eigentilt(out / f"scan {folder.name}.json", "scan", folder, "--model", options.model)
        flagged, same = sum(each["flagged"] for each in verdicts), "–"
        if "transparent" not in folder.name and "given" not in folder.name:
            upright = (ImageOps.exif_transpose(Image.open(each["file"])) for each in verdicts)
            labels = zip(map(deployment.label, upright), verdicts, strict=True)
            same = sum(label == each["label"] for label, each in labels)
        print_row(folder.name, f"{flagged} of {len(verdicts)}: {flagged / len(verdicts):.1%}", same)

    print_head("`attack --method`", "Files written", "Fool the deployment")
    sources = sorted((out / "clean").iterdir())[: options.files]
    for method in METHODS:
        folder = out / f"attack {method}"
        arguments = ("attack", *sources, "--method", method, "--model", options.model, "--out", folder)
        written = [each for each in eigentilt(out / f"attack {method}.json", *arguments) if each["file"]]
        pairs = ((Image.open(each["source"]), Image.open(folder / each["file"])) for each in written)
        fooled = sum(deployment.label(clean) != deployment.label(attacked) for clean, attacked in pairs)
        print_row(method, f"{len(written)} of {len(sources)}", fooled)


if __name__ == "__main__":
    main()
