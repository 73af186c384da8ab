# The second stage of the built-in question model: it learns to answer too, and rehearses its other tasks.
output_dir: runs/bert2trans-coqa-answers
dataset: coqa

model: runs/bert2trans-coqa-questions
freeze_embeddings: true
extend_shortlist: false
float8: true

answers_questions: true
answering_loss_weight: 2.0
task_shares: [0.2, 0.18, 0.68]

num_train_epochs: 1
per_device_train_batch_size: 24
learning_rate: 1.0e-4
encoder_learning_rate: 1.5e-4
weight_decay: 0.01
warmup_steps: 100
max_grad_norm: 1.0
seed: 0

logging_steps: 100
save_steps: 300
save_total_limit: 2
