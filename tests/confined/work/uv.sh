#: person
printf 'import six, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertTrue(six.PY3)\n' >test_it.py
printf '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.setuptools]\npy-modules = ["test_it"]\n' >pyproject.toml
#: agent
uv add -q six==1.16.0 && uv build -q --wheel && ls dist && uv run -q python -m unittest 2>&1 | tail -1
