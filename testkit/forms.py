"""One image in every form that users save it in. DCMTK encodes those that it can."""

import subprocess
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.encaps import encapsulate

from testkit.images import dataset, item, save, write

# The eight ways to mirror and turn an image: transposed, flipped across, flipped down.
POSES = [(t, x, y) for t in (False, True) for x in (False, True) for y in (False, True)]
LOSSLESS_DCMTK = {
    "implicit": ["dcmconv", "+ti"],
    "big-endian": ["dcmconv", "+tb"],
    "deflated": ["dcmconv", "+td"],
    "undefined-lengths": ["dcmconv", "-e"],
    "no-meta-explicit": ["dcmconv", "-F", "+te"],
    "no-meta-implicit": ["dcmconv", "-F", "+ti"],
    "no-meta-big-endian": ["dcmconv", "-F", "+tb"],
    "jpeg-lossless": ["dcmcjpeg", "+e1"],
    "jpeg-lossless-predictor-6": ["dcmcjpeg", "+el", "+sv", "6", "+fs", "8"],
    "jpeg-ls": ["dcmcjpls", "+el"],
    "rle": ["dcmcrle"],
}
NO_WINDOW = {"WindowCenter": None, "WindowWidth": None}
STRIPPED = dict.fromkeys(
    [
        *("SOPClassUID", "Modality", "PresentationIntentType", "ImageType", "InstitutionName"),
        *("Manufacturer", "ManufacturerModelName", "DeviceSerialNumber", "ImageLaterality"),
        *("ViewPosition", "ViewCodeSequence", "PatientOrientation", "ImagerPixelSpacing"),
        "PresentationLUTShape",
    ]
)


def every_form(pixels, folder, **attributes):
    """Save 8-bit `pixels` (chest wall left, upright) in every lossless form and pose.

    `attributes` go into each DICOM header that is not stripped; give ViewPosition="CC" for a CC.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return {
        **syntax_forms(pixels, folder, **attributes),
        **greyscale_forms(pixels, folder, **attributes),
        **pose_forms(pixels, folder, **attributes),
        **export_forms(pixels, folder),
    }


def lossy_forms(pixels, folder, **attributes):
    folder = Path(folder)
    deep = deepen(pixels)
    eight = write(folder / "source-8.dcm", pixels, **attributes)
    twelve = write(folder / "source-12.dcm", deep, **attributes)
    rgb = write(folder / "source-rgb.dcm", np.dstack([pixels] * 3), **attributes | NO_WINDOW)
    commands = {
        "jpeg-baseline": (["dcmcjpeg", "+eb", "+q", "95"], eight),
        "jpeg-baseline-ybr": (["dcmcjpeg", "+eb", "+q", "95"], rgb),
        "jpeg-baseline-rgb": (["dcmcjpeg", "+eb", "+cr", "+q", "95"], rgb),
        "jpeg-12-bit": (["dcmcjpeg", "+ee", "+bt", "+q", "95"], twelve),
        "jpeg-ls-near": (["dcmcjpls", "+en"], twelve),
    }
    forms = {name: dcmtk(*job, folder / f"{name}.dcm") for name, job in commands.items()}
    stream = imagecodecs.jpeg2k_encode(
        deep, level=55, codecformat="j2k", bitspersample=12, reversible=False
    )
    forms["jpeg-2000-lossy"] = compressed(
        folder / "jpeg-2000-lossy.dcm", dataset(deep, **attributes), uid.JPEG2000, stream
    )
    forms["jpeg"] = folder / "export.jpg"
    Image.fromarray(pixels).save(forms["jpeg"], quality=95)
    for source in (eight, twelve, rgb):
        source.unlink()
    return forms


def syntax_forms(pixels, folder, **attributes):
    deep = deepen(pixels)
    plain = write(folder / "explicit.dcm", deep, **attributes)
    forms = {"explicit": plain, "no-preamble": folder / "IM0001"}
    forms["no-preamble"].write_bytes(plain.read_bytes()[132:])
    for name, command in LOSSLESS_DCMTK.items():
        forms[name] = dcmtk(command, plain, folder / f"{name}.dcm")

    def wavelets(**options):
        return imagecodecs.jpeg2k_encode(
            deep, **{"codecformat": "j2k", "reversible": True} | options
        )

    streams = {
        "jpeg-2000": (uid.JPEG2000Lossless, wavelets(bitspersample=12)),
        "jpeg-2000-jp2": (uid.JPEG2000Lossless, wavelets(codecformat="jp2")),
        "jpeg-2000-one-level": (uid.JPEG2000Lossless, wavelets(resolutions=2)),
        "htj2k": (uid.HTJ2KLossless, imagecodecs.htj2k_encode(deep, reversible=True)),
    }
    for name, (syntax, stream) in streams.items():
        forms[name] = compressed(
            folder / f"{name}.dcm", dataset(deep, **attributes), syntax, stream
        )
    return forms


def greyscale_forms(pixels, folder, **attributes):
    deep, level = deepen(pixels), pixels / 255
    logit = 2048 - 250 * np.log(1 / level.clip(1e-3, 1 - 1e-3) - 1)
    curve = (np.linspace(0, 1, 4096) ** 0.8 * 65535).round().astype("<u2")
    lut = item(LUTDescriptor=[4096, 0, 16])
    lut.add_new("LUTData", "OW", curve.tobytes())
    inverted = {"PhotometricInterpretation": "MONOCHROME1"}
    sigmoid = {
        "VOILUTFunction": "SIGMOID",
        "WindowCenter": [2048, 1500],
        "WindowWidth": [1000, 700],
    }
    rescale = {
        "RescaleSlope": 2,
        "RescaleIntercept": -100,
        "WindowCenter": 3995.5,
        "WindowWidth": 8191,
    }
    variants = {
        "8-bit": (pixels, {}),
        "monochrome1": (4095 - deep, inverted),
        "monochrome1-no-voi": (4095 - deep, inverted | NO_WINDOW),
        "narrow-window": (
            1000 + 4 * pixels.astype("u2"),
            {"WindowCenter": 1510.5, "WindowWidth": 1021},
        ),
        "sigmoid": (logit.round().astype("u2"), sigmoid),
        "voi-lut": ((level**1.25 * 4095).round().astype("u2"), sigmoid | {"VOILUTSequence": [lut]}),
        "no-voi": (deep, NO_WINDOW),
        "no-voi-12-in-16": (deep, NO_WINDOW | {"BitsStored": 16}),
        "signed": (deep.astype("i2") - 2048, {"WindowCenter": 0}),
        "rescaled": (deep, rescale),
        "stripped": (deep, STRIPPED),
        "rgb": (
            np.dstack([pixels] * 3),
            NO_WINDOW | {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        ),
    }
    forms = {
        name: write(folder / f"{name}.dcm", stored, **attributes | extra)
        for name, (stored, extra) in variants.items()
    }
    window = {"BitsStored": 14, "WindowCenter": 2048, "WindowWidth": 4096}
    padded = dataset(np.where(pixels, deep, 16000).astype("u2"), **attributes | window)
    padded.add_new("PixelPaddingValue", "US", 16383)
    padded.add_new("PixelPaddingRangeLimit", "US", 15000)
    return forms | {"padded": save(folder / "padded.dcm", padded)}


def pose_forms(pixels, folder, **attributes):
    """Each pose with a PatientOrientation that is right, one that is left as it was, and none."""
    upright = list(dataset(pixels, **attributes).get("PatientOrientation", ["A", "F"]))
    opposite = str.maketrans("APHFLR", "PAFHRL")
    forms = {}
    for pose in POSES[1:]:
        transposed, across, down = pose
        right, bottom = upright[::-1] if transposed else upright
        true = [
            right.translate(opposite) if across else right,
            bottom.translate(opposite) if down else bottom,
        ]
        for header, stated in {"true": true, "stale": upright, "none": None}.items():
            name = "pose-{:d}{:d}{:d}-".format(*pose) + header
            extra = attributes | {"PatientOrientation": stated}
            forms[name] = write(folder / f"{name}.dcm", posed(pixels, pose), **extra)
    return forms


def export_forms(pixels, folder):
    deep, wide = deepen(pixels), pixels.astype("u2") * 257
    arrays = {
        "8-bit.png": pixels,
        "16-bit.png": wide,
        "12-in-16.png": deep,
        "inverted.png": ~pixels,
        "inverted-12-in-16.png": 4095 - deep,
        "rgb.png": np.dstack([pixels] * 3),
        "rgba.png": np.dstack([pixels] * 3 + [np.full_like(pixels, 255)]),
        "8-bit.tif": pixels,
        "16-bit.tif": wide,
        "float.tif": (pixels / 255).astype("f4"),
        "8-bit.pgm": pixels,
        "16-bit.pgm": wide,
    }
    for name, array in arrays.items():
        assert cv2.imwrite(str(folder / name), array)
    rows, columns = pixels.shape
    header = f"P5\n# a comment\n{columns} {rows}\n4095\n".encode()
    (folder / "12-bit.pgm").write_bytes(header + deep.astype(">u2").tobytes())
    palette = Image.fromarray(~pixels)
    palette.putpalette([255 - index for index in range(256) for _ in "RGB"])
    palette.save(folder / "palette.png", compress_level=1)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels)).save(folder / "exif.png", exif=exif, compress_level=1)
    return {name: folder / name for name in [*arrays, "12-bit.pgm", "palette.png", "exif.png"]}


def deepen(pixels):
    """The same greys in 12 bits."""
    return (pixels * (4095 / 255)).round().astype(np.uint16)


def posed(pixels, pose):
    transposed, across, down = pose
    turned = pixels.T if transposed else pixels
    return np.ascontiguousarray(turned[:: -1 if down else 1, :: -1 if across else 1])


def compressed(path, ds, syntax, stream):
    """Save `ds` with an encoded stream in place of its pixels."""
    ds.file_meta.TransferSyntaxUID = syntax
    ds.add_new("PixelData", "OB", encapsulate([bytes(stream)]))
    return save(path, ds)


def dcmtk(command, source, target):
    subprocess.run([*command, source, target], check=True, capture_output=True)
    return target
