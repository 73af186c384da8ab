# The paper's left context, at the small size: the baseline with two earlier turns.
output_dir: runs/drlchat-variants/left
dataset: dailydialog

architecture: drlchat
encoder: sentence-transformers/all-MiniLM-L6-v2
decoder_layers: 2
freeze_embeddings: true
encoder_dropout: 0.0
attention_dropout: 0.0

history_mode: roles
history_turns: 3
max_source_length: 192
use_copy: true
shortlist_size: 8000

max_steps: 750
per_device_train_batch_size: 32
learning_rate: 6.0e-4
encoder_learning_rate: 1.5e-4
warmup_steps: 75
group_by_target_length: true
max_grad_norm: 100.0
seed: 0

logging_steps: 50
save_steps: 400
save_total_limit: 1
