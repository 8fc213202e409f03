# With these settings RecBole reads the files in this folder, and needs no plugin.
USER_ID_FIELD: session_id
ITEM_ID_FIELD: item_id
benchmark_filename: [train, valid, test]
alias_of_item_id: [item_id_list]
load_col:
  inter: [session_id, item_id_list, item_id]
MAX_ITEM_LIST_LENGTH: 2
train_neg_sample_args: ~
