import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf

from tests.helpers import demo_rows, shard, write_jsonl


def test_tensorflow_reads_back_every_document_and_would_write_the_same_bytes(tmp_path):
    rows = demo_rows(400)
    shards = shard(write_jsonl(tmp_path / "a.jsonl", rows), shard__count=2)
    tokenizer = shards.tokenizer()
    table = pq.read_table(shards.folder / "documents.parquet").to_pylist()
    assert [{key: row[key] for key in rows[0]} for row in table] == rows
    seen = []
    for part, split in shards.manifest.splits.items():
        for entry in split.shards:
            path = shards.folder / entry.file
            with tf.io.TFRecordWriter("copy") as copy:
                for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
                    copy.write(record)
                    feature = tf.train.Example.FromString(record).features.feature
                    for row, ids, numbers in zip(
                        feature["rows"].int64_list.value,
                        feature["tokens"].bytes_list.value,
                        feature["labels"].bytes_list.value,
                        strict=True,
                    ):
                        seen.append(row)
                        assert table[row]["split"] == part
                        assert ids == tokenizer.encode([rows[row]["text"]])[0].tobytes()
                        names = [shards.labels[n - 1] for n in np.frombuffer(numbers, "<i4")]
                        assert sorted(names) == rows[row]["labels"]
            assert (tmp_path / "copy").read_bytes() == path.read_bytes()
    assert sorted(seen) == list(range(400))
    assert seen[:64] != sorted(seen[:64])
