"""The filter may only ever spare reads."""

import numpy as np

from normfusion.backends.redis.bloom_filter import BloomFilter
from normfusion.formats import id_index


def test_the_filter_rules_out_new_fingerprints_and_never_a_stored_one():
    rng, bloom, stored, ruled_out = np.random.default_rng(1), BloomFilter(1 << 14), np.zeros(0, np.uint32), 0
    for commit in range(200):
        buckets = id_index.bucket_count(len(stored))
        bloom.begin(str(commit), buckets)
        bucket = id_index.bucket_of(stored, buckets)
        assert bloom.may_be_stored(stored, bucket).all()
        read = np.unique(rng.integers(buckets, size=5))
        bloom.see_buckets(read, stored[np.isin(bucket, read)])
        new = rng.integers(2**32, size=100, dtype=np.uint32)
        ruled_out += (~bloom.may_be_stored(new, id_index.bucket_of(new, buckets))).sum()
        if commit % 40:  # or else it was another worker's
            bloom.see(new)
            bloom.follow(str(commit), str(commit + 1))
        stored = np.append(stored, new)
    assert ruled_out > len(stored) / 2
