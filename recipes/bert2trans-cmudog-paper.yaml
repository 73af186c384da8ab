# The paper's best model for chat about a document: BERT-base over the whole passage, boundary detection and deliberation.
# It needs a GPU. The paper's table of settings is not available to us; the values marked "ours" stand in for it.
output_dir: runs/bert2trans-cmudog-paper
dataset: cmudog

encoder: google-bert/bert-base-uncased
decoder_layers: 2
warm_start_decoder: false

history_mode: detect
history_turns: 3
shortlist_size: null
output_reads_state: false
deliberation: true
generation_loss_weight: 0.9 # ours

num_train_epochs: 20
learning_rate: 5.0e-5
per_device_train_batch_size: 16 # ours
warmup_steps: 1000 # ours
seed: 0

logging_steps: 100
eval_strategy: steps
eval_steps: 2000
save_steps: 2000
save_total_limit: 2
load_best_model_at_end: true
metric_for_best_model: perplexity
greater_is_better: false
