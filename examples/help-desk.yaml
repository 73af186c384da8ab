# Teaches the built-in model to ask as a customer would. The rows are made up, and model-written.
output_dir: runs/help-desk
model: bert2trans-coqa-small
dataset: examples/help-desk-train.csv
columns: {passage: text, target: question}

freeze_embeddings: true
num_train_epochs: 5
per_device_train_batch_size: 8
learning_rate: 5.0e-4
encoder_learning_rate: 5.0e-5
save_strategy: no
