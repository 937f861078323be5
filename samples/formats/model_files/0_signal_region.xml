<Channel Name="signal_region" InputFile="model_files/histograms.root" HistoPath="signal_region/">
  <Data HistoName="data" />
  <StatErrorConfig RelErrorThreshold="0" ConstraintType="Gaussian" />
  <Sample Name="signal" HistoName="signal" NormalizeByTheory="False">
    <NormFactor Name="mu" Val="1.0" Low="0.0" High="1000.0" />
  </Sample>
  <Sample Name="background" HistoName="background" NormalizeByTheory="False">
    <OverallSys Name="cross_section" High="1.08" Low="0.93" />
    <HistoSys HistoPathHigh="signal_region/" HistoPathLow="signal_region/" Name="scale" HistoNameHigh="background_scale_high" HistoNameLow="background_scale_low" />
    <StatError Activate="True" />
  </Sample>
</Channel>
