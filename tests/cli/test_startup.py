import re
import subprocess
import sys


def test_filling_a_file_loads_no_library_that_is_slow_to_load(tmp_path):
    source, filled = tmp_path / "pets.csv", tmp_path / "filled.csv"
    rows = [f"{n % 7},{n * 7 % 11},{'' if n % 10 == 0 else 3 * (n % 7) + n % 2}" for n in range(80)]
    source.write_text("\n".join(["age,visits,weight", *rows]))
    command = [sys.executable, "-X", "importtime", "-m", "relatrix", "fill", source, "-o", filled]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "lightgbm_binding" in imports
    assert re.findall(r"\| +((?:pandas|scipy|sklearn|torch|lightgbm|sqlalchemy)\.\w+)", imports) == []
