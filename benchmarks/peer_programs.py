"""What people would write without eigentilt, for interfaces.py: python peer_programs.py NAME ARGUMENT…

Each imports only what it needs, since start-up counts.
"""

import sys
from functools import partial
from pathlib import Path

K = 10


def pca_of(path, prepared=lambda table: table, **options):
    import pandas as pd
    from sklearn.decomposition import PCA

    readers = {".csv": pd.read_csv, ".xlsx": partial(pd.read_excel, engine="calamine"), "": pd.read_parquet}
    table = prepared(readers[Path(path).suffix](path, **options))
    return table, PCA(K).fit(table)


def pca_of_log(path):
    pca_of(path, lambda table: table.fillna(table.mean()), index_col=0)


def pca_of_commas(path):
    pca_of(path, sep=";", decimal=",")


def rewrite(path, out):
    pca_of(path)[0].to_csv(out, index=False)


def angle(first, second):
    from scipy.linalg import subspace_angles

    print(subspace_angles(*(pca_of(path)[1].components_.T for path in (first, second))).max())


def resnet_and_images(paths):
    import timm
    from PIL import Image

    model = timm.create_model("resnet50.tv_in1k", pretrained=True).eval().requires_grad_(False)
    transform = timm.data.create_transform(224, crop_pct=0.875, normalize=True, mean=(0,) * 3, std=(1,) * 3)
    return model, (transform(Image.open(path).convert("RGB")) for path in paths)


def normalised(model):
    from torchvision.transforms import Normalize

    step = Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    return lambda images: model(step(images))


def predict(*paths):
    model, images = resnet_and_images(paths)
    print([int(normalised(model)(image[None]).argmax()) for image in images])


def plain_k(model, image):
    """One SVD, then one float32 forward pass for each rank."""
    import torch

    label = model(image[None]).argmax()
    rows = image.permute(1, 0, 2).flatten(1).double()
    mean = rows.mean(dim=0)
    left, values, right = torch.linalg.svd(rows - mean, full_matrices=False)
    for k in range(len(values) - 1, 0, -1):
        rebuilt = ((left[:, :k] * values[:k]) @ right[:k] + mean).clamp(0, 1).float()
        if model(rebuilt.unflatten(1, (3, -1)).permute(1, 0, 2)[None]).argmax() != label:
            return k
    return 0


def plain_kp(*paths):
    model, images = resnet_and_images(paths)
    print([plain_k(normalised(model), image) for image in images])


def foolbox_pgd(*paths):
    import foolbox
    import torch

    model, images = resnet_and_images(paths)
    steps = {name: model.pretrained_cfg[name] for name in ("mean", "std")} | {"axis": -3}
    wrapped = foolbox.PyTorchModel(model, (0, 1), preprocessing=steps)
    for batch in torch.stack(list(images)).split(8):
        foolbox.attacks.LinfPGD(steps=10)(wrapped, batch, wrapped(batch).argmax(dim=1), epsilons=4 / 255)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
