# The first stage of the paper's chat model: BERT-base as both encoder and decoder, with none of our additions.
# It needs a GPU. The paper gives no settings for training; the values marked "ours" stand in for them.
output_dir: runs/drlchat-dailydialog-paper
dataset: dailydialog-official

architecture: drlchat
encoder: google-bert/bert-base-uncased
decoder_layers: 12

history_mode: sep
history_turns: 3 # ours
use_copy: false
shortlist_size: null

num_train_epochs: 10 # ours
learning_rate: 5.0e-5 # ours
per_device_train_batch_size: 16 # ours
warmup_steps: 1000 # ours
seed: 0

logging_steps: 100
eval_strategy: epoch
save_steps: 2000
save_total_limit: 2
