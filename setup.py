from pathlib import Path

from setuptools import setup

FOLDERS = ["apps", "apps.readers", "datasets_scripts", "evaluation", "trainers"]

setup(
    name="nextturn",
    version="0.1.0",
    description="Small models that write a conversation's next turn",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    # The argument parser is a top-level package because importing anything under `nextturn` imports torch.
    packages=["nextturn", *(f"nextturn.{folder}" for folder in FOLDERS), "nextturn_command"],
    package_dir={"nextturn": ".", "nextturn_command": "apps/command"},
    package_data={"nextturn": ["checkpoints/*/*", "model_cards/*.md"]},
    entry_points={"console_scripts": ["nextturn = nextturn_command:main"]},
    install_requires=[
        "accelerate>=1.16",
        "bm25s>=0.3",
        "datasets>=5.2",
        "evaluate>=0.4.6",
        "lxml>=5",
        "mammoth>=1.11",
        "markdown-it-py>=3",
        "matplotlib>=3.8",
        "mdit-py-plugins>=0.4",
        "nltk>=3.9",
        "onnx>=1.18",
        "onnxruntime>=1.22",
        "psutil>=5.9",
        "pypdfium2>=5",
        "pystemmer>=3",
        "pyyaml>=6",
        "regex>=2025.1",
        "rouge-score>=0.1.2",
        "sacrebleu>=2.6",
        "torch>=2.13",
        "tqdm>=4.66",
        "transformers>=5.27.1,<6",
        "w3lib>=2.2",
    ],
    extras_require={
        "dev": [
            "build",
            "hypothesis",
            "mypy",
            "pytest",
            "python-docx",
            "reportlab",
            "ruff",
            "setuptools>=70.1",
            "types-PyYAML",
            "types-regex",
        ],
        "benchmarks": ["ctranslate2>=4.6", "sentencepiece"],
    },
)
