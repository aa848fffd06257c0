#: person
printf 'import six, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertTrue(six.PY3)\n' >test_it.py
printf '[project]\nname = "shop"\nversion = "1"\n[tool.setuptools]\npy-modules = ["test_it"]\n' >pyproject.toml
#: agent
python3 -m venv .venv && .venv/bin/pip install -q six==1.16.0 && .venv/bin/pip wheel -q -w dist . && ls dist
#: agent
.venv/bin/python -m unittest 2>&1 | tail -1
