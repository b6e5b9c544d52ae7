"""The benchmark's questions, and who contends in each."""

from benchmarks.harness import Contender

DEFAULT_PARTS = ("training", "input", "smoothness", "prediction", "shipping")
ON_REQUEST = ("growth", "workers", "parity")
BASE = "Keras, padded array"
_CPU = {"device": "cpu"}
_FLOAT32 = Contender(
    "textclf, float32", "ours.train", {"keys": _CPU | {"train.precision": "float32"}}
)


def contenders(part: str, long_corpus: str | None, steps: int, run: str | None) -> list[Contender]:
    def feed(
        name: str, key: str, shuffles: bool, in_memory: bool, needs: str | None = None
    ) -> Contender:
        options = {
            "feed": key,
            "sizes": [128, 1000, 10_000],
            "shuffles": shuffles,
            "in_memory": in_memory,
        }
        return Contender(name, "feeding.throughput", options, needs)

    def shard(title: str, **options: object) -> Contender:
        return Contender(f"Shard, {title}", "growth.shard", options, whole=True)

    return {
        "training": [
            Contender(BASE, "keras_rivals.fixed_width", {"feed": "array"}),
            Contender("Keras, from_generator", "keras_rivals.fixed_width", {"feed": "generator"}),
            Contender("Keras, PyDataset", "keras_rivals.fixed_width", {"feed": "batches"}),
            Contender(
                "Keras, unroll=True",
                "keras_rivals.fixed_width",
                {"feed": "batches", "unroll": True},
            ),
            Contender("Keras, length buckets", "keras_rivals.bucketed"),
            Contender("PyTorch", "torch_rival.train", {"bfloat16": False}, "torch"),
            Contender("PyTorch, bfloat16", "torch_rival.train", {"bfloat16": True}, "torch"),
            Contender("textclf", "ours.train", {"keys": _CPU, "whole_epoch": True}, whole=True),
            _FLOAT32,
            Contender(
                "textclf, cuDNN",
                "ours.train",
                {"keys": {"model.kernel": "cudnn"}, "whole_epoch": True},
                whole=True,
            ),
        ],
        "input": [
            feed("NumPy array", "array", True, True),
            feed("from_generator", "generator", True, True),
            feed("TFRecords, one by one", "single_records", True, False),
            feed("HDF5 slices", "hdf5", False, False, "h5py"),
            feed("HDF5, shuffled", "hdf5_shuffled", True, False, "h5py"),
            feed("textclf", "textclf", True, False),
        ],
        "smoothness": [
            Contender("Interleaved generators", "feeding.smoothness", {"feed": "generators"}),
            Contender("textclf", "feeding.smoothness", {"feed": "textclf"}),
        ],
        "prediction": [Contender("textclf", "ours.predict")],
        "shipping": [
            Contender(name, "shipping.ship", {"run": run, "export": export}, whole=True)
            for name, export in (("Run", False), ("Export", True))
        ],
        "growth": [
            shard("1×", name="once", copies=1),
            shard("10×", name="tenfold", copies=10),
            *([shard("long documents", name="long", source=long_corpus)] if long_corpus else []),
            Contender(
                "Train, 10×", "growth.train", {"name": "tenfold", "steps": steps}, whole=True
            ),
        ],
        "workers": [
            Contender(
                f"{count} × 1 core, batch {batch}",
                "workers.train",
                {"workers": count, "batch": batch},
                whole=True,
            )
            for batch in (128, 256)
            for count in (1, 2)
        ],
        "parity": [
            Contender(
                "Keras' LSTM, dense Adam",
                "ours.score",
                {"keys": {"model.kernel": "keras", "train.lazy_adam": False}},
                whole=True,
            ),
            Contender("textclf", "ours.score", {"keys": {}}, whole=True),
        ],
    }[part]
