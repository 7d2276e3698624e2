"""How American partisans parted over abortion, from the General Social Survey, 1972-2018.

Run ``python examples/quickstart.py``. It writes a table and a figure into ``output/``.
"""

from pathlib import Path

import modgirt


def main():
    gss = modgirt.load_dataset("gss_abortion")
    items = "abany + abnomore + abpoor + absingle + abdefect + abhlth + abrape"
    model = modgirt.Model(f"{items} ~ party*education | year", gss, n_dims=2, periods=4)
    print(model)

    # The two kinds of support go together, so the rotation lets them correlate.
    idata = modgirt.identify(
        model.fit(seed=1), rotation="geomin", anchors={"elective": "abany", "medical": "abdefect"}
    )
    print(modgirt.diagnose(idata))

    parties = modgirt.poststratify(idata, by="party")
    output = Path("output")
    output.mkdir(exist_ok=True)
    modgirt.export(modgirt.summary(parties), output / "quickstart.csv")

    elective, medical = modgirt.plot.trends(parties)
    elective.set_title("Elective reasons", loc="left")
    medical.set_title("Medical reasons and rape", loc="left")
    elective.set_ylabel("Support for legal abortion")
    elective.figure.savefig(output / "quickstart.png", dpi=160)
    print("Wrote output/quickstart.csv and output/quickstart.png")


# Without nutpie, chains run in new processes, each of which imports this file.
if __name__ == "__main__":
    main()
