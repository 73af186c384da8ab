# The paper's model for chat about a document, at the small size.
# experiments/bert2trans_variants.py changes one setting at a time.
output_dir: runs/bert2trans-variants/cmudog
dataset: cmudog

encoder: sentence-transformers/all-MiniLM-L6-v2
decoder_layers: 2
freeze_embeddings: true
encoder_dropout: 0.0
attention_dropout: 0.0

history_mode: detect
history_turns: 3
max_source_length: 160
shortlist_size: 6000
output_reads_state: true

max_steps: 320
per_device_train_batch_size: 24
learning_rate: 6.0e-4
encoder_learning_rate: 2.0e-4
warmup_steps: 32
group_by_target_length: true
max_grad_norm: 100.0
seed: 0

logging_steps: 50
save_steps: 160
save_total_limit: 1
