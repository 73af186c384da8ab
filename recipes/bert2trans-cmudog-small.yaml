# The built-in model for chat about a document: a second epoch, at lower learning rates.
output_dir: runs/bert2trans-cmudog-small
dataset: cmudog-films

model: runs/bert2trans-cmudog-first
freeze_embeddings: true
frozen_layers: 4
extend_shortlist: false
float8: true

num_train_epochs: 1
per_device_train_batch_size: 32
learning_rate: 3.0e-4
encoder_learning_rate: 2.0e-4
weight_decay: 0.05
warmup_steps: 60
group_by_target_length: true
max_grad_norm: 100.0
seed: 1

logging_steps: 50
save_steps: 250
save_total_limit: 2
