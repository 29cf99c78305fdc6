import json

from basketd import mine
from basketd.api.preview import preview
from basketd.settings.file import settings_in
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.simulation import shop_files
from tests.daemons import basketd

ODD = (
    "Receipt;Item;Qty;Price;Date\n1;tea;2;2,50;13/03/2024\n1;\x1b[2Jjam;1;1;13/03/2024\n2;Tea;1;1;14/03/2024\n"
    "3;tea;-1;2,50;14/03/2024\n4;tea;1;1;14/03/2024\n" + "".join(f"5;{n};1;1;15/03/2024\n" for n in range(60))
)


def test_what_is_odd_in_a_file(tmp_path):
    (path := tmp_path / "odd.csv").write_text(ODD)
    found = json.loads(basketd("preview", path, "--format", "json").stdout)
    assert (found["baskets"], found["utility"], found["to"]) == (4, 68, "2024-03-15T00:00:00")
    assert found["returns"] == {"lines": 1, "utility": -2.5, "emptied_baskets": 1}
    assert [basket["id"] for basket in found["giant_baskets"]["largest"]] == ["5"]
    assert found["case_twins"]["first"] == [["Tea", "tea"]]
    shown = basketd("preview", path).stdout
    assert "decimal mark comma, date order dmy" in shown
    assert "\x1b" not in shown


def test_the_suggested_thresholds_give_what_is_said():
    name, content = next(iter(shop_files(days=1)))
    tried = preview(content, name, Reading(), Mining())["thresholds"]
    miner = mine(content, **{key: tried[key] for key in ("min_support", "min_utility", "min_baskets")})
    assert len(miner.itemsets(limit="all")) == tried["ndis"] > 0
    assert len(miner.top(limit="all")) >= tried["chuis"] > 0


def test_init_keeps_what_the_sample_showed_and_overwrites_nothing(tmp_path):
    sample, small, config = tmp_path / "odd\n.csv", tmp_path / "small.csv", tmp_path / "basketd.toml"
    sample.write_text(ODD)
    small.write_text("Receipt;Item;Qty;Price;Date\n9;tea;1;1,234;03/04/2024\n")
    assert basketd("init", sample, "--output", config).returncode == 0
    found = preview(small, small.name, Reading.parse(settings_in(config)), Mining())
    assert (str(found["utility"]), found["from"]) == ("1.234", "2024-04-03T00:00:00")
    written = config.read_text()
    assert basketd("init", sample, "--output", config).returncode == 1
    assert config.read_text() == written
    config.write_text("\n".join(line.removeprefix("#") if line[1:2] != " " else line for line in written.split("\n")))
    assert "bad_rows" in settings_in(config)  # the settings that are commented out are valid too


def test_init_does_not_turn_a_guess_about_the_price_into_a_setting(tmp_path):
    (sample := tmp_path / "sample.csv").write_text("Receipt,Item,Qty,Price\n1,tea,2,5\n1,jam,1,3\n")
    assert basketd("init", sample, "--output", config := tmp_path / "basketd.toml").returncode == 0
    later = b"Receipt,Item,Qty,Price\n1,tea,2,5\n1,jam,1,3\n2,tea,1,2.5\n2,jam,3,9\n"
    assert preview(later, "later.csv", Reading.parse(settings_in(config)), Mining())["utility"] == 19.5


def test_it_names_the_system_and_the_rows_that_it_leaves_out(tmp_path):
    (path := tmp_path / "toast.csv").write_text(
        "Location,Order Id,Menu Item,Net Price,Qty,Void?\nPier,1,tea,5.00,2,false\nPier,1,jam,3.00,1,true\n"
    )
    shown = basketd("preview", path).stdout
    assert "System: Toast item selection details" in shown
    assert 'no sales: 1\n  1 where Void? is "true"' in shown
    assert (
        basketd("init", path, "--leave-out", "Location=Test", "--output", config := tmp_path / "a.toml").returncode == 0
    )
    assert "columns" not in settings_in(config)
    assert settings_in(config)["leave_out"] == ["Location=Test"]
