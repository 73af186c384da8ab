# The built-in question model: the second stage learns from reviews of its own questions, and rehearses its other tasks.
output_dir: runs/bert2trans-coqa-small
dataset: coqa-reviews

model: runs/bert2trans-coqa-answers
freeze_embeddings: true
frozen_layers: 2
extend_shortlist: false
float8: true

reviews_questions: true
task_shares: [0.15, 0.06, 0.24]

num_train_epochs: 1
per_device_train_batch_size: 24
learning_rate: 1.5e-4
encoder_learning_rate: 1.5e-4
weight_decay: 0.01
warmup_steps: 80
max_grad_norm: 1.0
seed: 1

logging_steps: 100
save_steps: 300
save_total_limit: 2
