# The chat model's first stage: maximum likelihood.
output_dir: runs/drlchat-dailydialog-likelihood
dataset: dailydialog

architecture: drlchat
encoder: sentence-transformers/all-MiniLM-L6-v2
decoder_layers: 2
freeze_embeddings: true
encoder_dropout: 0.1
attention_dropout: 0.0
float8: true

history_mode: roles
history_turns: 3
max_source_length: 192
use_copy: true
shortlist_size: 8000

num_train_epochs: 3
per_device_train_batch_size: 32
per_device_eval_batch_size: 32
learning_rate: 6.0e-4
encoder_learning_rate: 1.5e-4
weight_decay: 0.05
warmup_steps: 150
group_by_target_length: true
max_grad_norm: 100.0
seed: 0

logging_steps: 100
eval_strategy: epoch
save_steps: 1000
save_total_limit: 2
