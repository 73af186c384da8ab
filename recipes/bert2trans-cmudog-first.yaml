# The first stage of the built-in model for chat about a document. It starts from the open chat model, and keeps that
# one's shortlist, so that it can name a film's people and places only by copying them.
output_dir: runs/bert2trans-cmudog-first
dataset: cmudog-films

encoder: sentence-transformers/all-MiniLM-L6-v2
warm_start: drlchat-dailydialog-small
decoder_layers: 2
freeze_embeddings: true
frozen_layers: 4
encoder_dropout: 0.0
attention_dropout: 0.0
float8: true
generation: {min_new_tokens: 8}

history_mode: roles
history_turns: 3
max_source_length: 160
shortlist_size: 8000
extend_shortlist: false
output_reads_state: true

num_train_epochs: 1
per_device_train_batch_size: 32
learning_rate: 6.0e-4
encoder_learning_rate: 3.0e-4
weight_decay: 0.05
warmup_steps: 60
group_by_target_length: true
max_grad_norm: 100.0
seed: 0

logging_steps: 50
save_steps: 250
save_total_limit: 2
