from hypothesis import settings

collect_ignore = ["cluster"]  # these need a broker and the extra: make test-cluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
