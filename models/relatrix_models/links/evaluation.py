from relatrix_models.data.ranks import Ranks as Ranks
from relatrix_models.data.ranks import Scorer as Scorer
from relatrix_models.data.ranks import clearly_better as clearly_better
from relatrix_models.data.ranks import frequency_baseline as frequency_baseline
from relatrix_models.data.ranks import metrics as metrics
from relatrix_models.data.ranks import rank_rows as rank_rows
from relatrix_models.data.ranks import ranks as ranks
