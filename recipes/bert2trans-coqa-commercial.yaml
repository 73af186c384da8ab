# The question model in one stage, without RACE and MCTest, whose terms restrict commercial use.
output_dir: runs/bert2trans-coqa-commercial
dataset: coqa-commercial

encoder: sentence-transformers/all-MiniLM-L6-v2
decoder_layers: 2
freeze_embeddings: true
encoder_dropout: 0.1
attention_dropout: 0.0
float8: true

history_mode: roles
history_turns: 6
answer_window: [48, 22]
max_source_length: 192
shortlist_size: 6000
output_reads_state: true
max_answer_length: 12
selection_loss_weight: 0.5
answers_questions: true
answering_loss_weight: 2.0

num_train_epochs: 4
per_device_train_batch_size: 32
per_device_eval_batch_size: 32
learning_rate: 6.0e-4
encoder_learning_rate: 2.0e-4
weight_decay: 0.01
warmup_steps: 150
max_grad_norm: 1.0
seed: 0

logging_steps: 100
eval_strategy: epoch
max_validation_rows: 3000
save_steps: 500
save_total_limit: 2
